# For --init: the model and its preprocessing come from the checkpoint.
train_args:
  epochs: 10
  batch_size: 16
  learning_rate: 0.001
  final_learning_rate: 1.0e-6
  warm_up_epochs: 1
  weight_decay: 0
  loss_at: last-frame
  label_smoothing: 0.1
  rotation_degrees: [15, 50, 10]
  scale: 0.15
  trim: 0.12
