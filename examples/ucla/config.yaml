model: model.spiking_ssm_topo_transformer.SpikingStateSpaceTopologyTransformer
model_args:
  num_nodes: 20
  num_person: 1
  in_channels: 3
  num_classes: 10
  embed_dim: 128
  depth: 2
  num_heads: 8
  mlp_ratio: 4.0
  dropout: 0.0
  v_threshold: 0.5
  leak: 0.5
  topology_gamma: 0.5
feeder: feeders.feeder_ucla.Feeder
test_feeder_args:
  window_size: 24
  bone: false
  vel: false
train_args:
  epochs: 200
  batch_size: 16
  learning_rate: 0.005
  final_learning_rate: 1.0e-05
  warm_up_epochs: 5
  weight_decay: 0.05
  loss_at: last-frame
  label_smoothing: 0.1
  residual_bias: -0.5
  topology_spread: 4.0
  firing_penalty: 0.0
  rotation_degrees:
  - 15.0
  - 75.0
  - 10.0
  scale: 0.15
  trim: 0.12
  mirror: true
  jitter: 0.0
  holdout: 0.0
  weight_bits: null
  target: loihi2
  seed: 0
