# s3t-deploy train examples/ucla/recipe.yaml --data nw-ucla/train --threads 1
# The settings were chosen by training on camera 1 and testing on camera 2, both part of `train`.
model_args:
  num_nodes: 20
  num_person: 1
  num_classes: 10
  embed_dim: 128
  depth: 2
  num_heads: 8
  mlp_ratio: 4.0
test_feeder_args:
  window_size: 24
train_args:
  epochs: 200
  batch_size: 16
  learning_rate: 0.005
  warm_up_epochs: 5
  weight_decay: 0.05
  loss_at: last-frame
  label_smoothing: 0.1
  residual_bias: -0.5
  topology_spread: 4
  rotation_degrees: [15, 75, 10]
  scale: 0.15
  trim: 0.12
  mirror: true
  seed: 0
