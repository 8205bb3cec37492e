# The first of two stages. recipe.yaml has the commands.
# What differs from the joint stream's recipe was tried with subjects s03 and s07 of `train` held out.
_base_: ../../ucla/recipe.yaml
model_args:
  topology_gamma: 4
  surrogate_alpha: 1.2
  atg_alpha_init: 0.2
test_feeder_args:
  window_size: 16
  bone: true
  vel: false
train_args:
  epochs: 250
  batch_size: 32
  learning_rate: 0.012
  muon: true
  betas: [0.85, 0.999]
  topology_spread: 1
  memory_frames: 24
  embedding_gain: 8
  rotation_degrees: [20, 100, 12]
  trim: 0.18
  pause: 0.2
  time_warp: 0.4
  jitter: 0.01
  joint_shift: 0.05
  holdout: 0
  seed: 1
