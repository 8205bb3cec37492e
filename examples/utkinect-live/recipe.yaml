# s3t-deploy train examples/utkinect-live/recipe.yaml --continuous --init examples/ucla-live/best_model.pth \
#     --data utkinect --split odd --threads 1
# The settings were chosen with subjects s03 and s07 of the odd ones held out.
train_args:
  epochs: 12
  steps_an_epoch: 100
  batch_size: 12
  learning_rate: 0.004
  warm_up_epochs: 1
  weight_decay: 0.05
  max_grad_norm: 1
  detach_reset: false
  bfloat16: true
  average: 0.995
  label_smoothing: 0.05
  rotation_degrees: [10, 40, 6]
  scale: 0.15
  trim: 0.05
  mirror: true
  recorded_share: 0.6
