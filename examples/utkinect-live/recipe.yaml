# s3t-deploy train examples/utkinect-live/recipe.yaml --continuous --init examples/ucla-live/best_model.pth \
#     --data utkinect --split odd --threads 1
# The settings were chosen with subjects s03 and s07 of the odd ones held out.
train_args:
  epochs: 32
  steps_an_epoch: 100
  batch_size: 12
  learning_rate: 0.008
  warm_up_epochs: 1
  weight_decay: 0.05
  max_grad_norm: 1
  detach_reset: false
  bfloat16: true
  average: 0.998
  label_smoothing: 0.05
  rotation_degrees: [12, 60, 8]
  scale: 0.2
  joint_shift: 0.08
  speed: 0.5
  trim: 0.05
  mirror: true
  recorded_share: 0.6
