# s3t-deploy train examples/ucla-live/recipe.yaml --continuous --data nw-ucla/train --threads 1
# The settings were chosen on shorter runs, with subjects s02, s06 and s09 of `train` held out.
model_args:
  num_nodes: 20
  num_person: 1
  num_classes: 10
  embed_dim: 128
  depth: 2
  num_heads: 32
  leak: 0.3
live_args:
  fps: 15
  steps_a_second: 5
  origin_steps: 6
train_args:
  epochs: 60
  steps_an_epoch: 200
  batch_size: 12
  learning_rate: 0.01
  warm_up_epochs: 1
  weight_decay: 0.05
  max_grad_norm: 1
  detach_reset: false
  bfloat16: true
  average: 0.998
  label_smoothing: 0.05
  residual_bias: -0.5
  topology_spread: 8
  rotation_degrees: [15, 70, 10]
  scale: 0.15
  trim: 0.08
  mirror: true
