# The authors' NW-UCLA model and optimiser, with this package's augmentation. They show each clip ten times an epoch.
model_args:
  num_classes: 10
  num_people: 1
  num_points: 20
  kernel_size: 7
  num_heads: 32
  mlp_ratio: 1.0
  type_1_size: [8, 4]
  type_2_size: [8, 5]
  type_3_size: [8, 4]
  type_4_size: [8, 5]
  attn_drop: 0.5
  drop_path: 0.2
test_feeder_args:
  data_type: j
train_args:
  epochs: 500
  batch_size: 128
  learning_rate: 0.001
  warm_up_epochs: 25
  weight_decay: 0.1
  max_grad_norm: 1.0
  label_smoothing: 0.1
  rotation_degrees: [60, 60, 0]
