# With --continuous and no config. With --init, the model's shape is the checkpoint's.
model_args:
  embed_dim: 128
  depth: 2
  num_heads: 8
train_args:
  epochs: 24
  steps_an_epoch: 50
  batch_size: 12
  learning_rate: 0.005
  warm_up_epochs: 2
  weight_decay: 0.05
  max_grad_norm: 1
  detach_reset: false
  bfloat16: true
  label_smoothing: 0.05
  residual_bias: -0.5
  topology_spread: 4
  rotation_degrees: [15, 60, 10]
  scale: 0.15
  trim: 0.08
  mirror: true
  holdout: 0.2
