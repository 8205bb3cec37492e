# s3t-deploy train examples/ucla/recipe.yaml --data nw-ucla/train --threads 1
# The settings were tried with subjects s03 and s07 of `train` held out.
model_args:
  num_nodes: 20
  num_person: 1
  num_classes: 10
  embed_dim: 128
  depth: 2
  num_heads: 32
  mlp_ratio: 4.0
  leak: 0.3
test_feeder_args:
  window_size: 24
train_args:
  epochs: 200
  batch_size: 16
  learning_rate: 0.008
  warm_up_epochs: 5
  weight_decay: 0.05
  max_grad_norm: 1
  detach_reset: false
  bfloat16: true
  average: 0.998
  loss_at: last-frame
  label_smoothing: 0.1
  residual_bias: -0.5
  topology_spread: 8
  rotation_degrees: [15, 75, 10]
  scale: 0.15
  trim: 0.12
  time_warp: 0.3
  mirror: true
  seed: 0
