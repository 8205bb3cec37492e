# s3t-deploy train examples/ucla-streams/bone-motion/start.yaml --data nw-ucla/train --threads 1 --out start
# s3t-deploy train examples/ucla-streams/bone-motion/recipe.yaml --init start/best_model.pth --data nw-ucla/train --threads 1
# This second stage has the joint stream's milder random changes. It was tried with subjects s03 and s07 held out.
_base_: start.yaml
train_args:
  epochs: 45
  learning_rate: 0.004
  warm_up_epochs: 1
  average: 0.995
  rotation_degrees: [15, 75, 10]
  trim: 0.12
  pause: 0
  time_warp: 0.3
  jitter: 0
  joint_shift: 0
