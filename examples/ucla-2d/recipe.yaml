# s3t-deploy train examples/ucla-2d/recipe.yaml --data nw-ucla/train --threads 1
# The clips are 3-D, so each is projected anew in each epoch: from another side and distance, and at another aspect.
data_args:
  skeleton: coco-17
  class_names: [pick up with one hand, pick up with two hands, drop trash, walk around, sit down, stand up, donning,
                doffing, throw, carry]
model_args:
  num_person: 1
  embed_dim: 128
  depth: 2
  num_heads: 32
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
  rotation_degrees: [15, 75, 8]
  scale: 0.1
  trim: 0.12
  time_warp: 0.3
  joint_shift: 0.03
  mirror: true
