model: model.spiking_ssm_topo_transformer.SpikingStateSpaceTopologyTransformer
model_args:
  num_nodes: 20
  num_person: 1
  in_channels: 3
  num_classes: 11
  embed_dim: 128
  depth: 2
  num_heads: 32
  mlp_ratio: 4.0
  dropout: 0.0
  v_threshold: 0.5
  leak: 0.3
  topology_gamma: 0.5
feeder: feeders.feeder_ucla.Feeder
test_feeder_args:
  window_size: 32
  bone: false
  vel: false
data_args:
  class_names:
  - walk
  - sit down
  - stand up
  - pick up
  - carry
  - throw
  - push
  - pull
  - wave hands
  - clap hands
  - idle
live_args:
  fps: 15.0
  steps_a_second: 5.0
  origin_steps: 6.0
  evidence_keep: 0.9
  idle_keep: 0.5
  tell_at: 0.65
train_args:
  epochs: 32
  batch_size: 12
  learning_rate: 0.008
  final_learning_rate: 1.0e-05
  warm_up_epochs: 1
  weight_decay: 0.05
  betas:
  - 0.9
  - 0.999
  max_grad_norm: 1.0
  detach_reset: false
  initial_values: pytorch
  bfloat16: true
  loss_at: every-frame
  label_smoothing: 0.05
  residual_bias: 0.0
  topology_spread: 0.0
  firing_penalty: 0.0
  rotation_degrees:
  - 12.0
  - 60.0
  - 8.0
  scale: 0.2
  trim: 0.05
  mirror: true
  jitter: 0.0
  joint_shift: 0.08
  time_warp: 0.0
  holdout: 0.0
  held_out_subjects: []
  average: 0.998
  steps_an_epoch: 100
  speed: 0.5
  recorded_share: 0.6
  weight_bits: null
  target: loihi2
  seed: 0
