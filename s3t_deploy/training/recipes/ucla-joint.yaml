# The paper's recipe (its appendix B) for NW-UCLA, from the authors' initial values. It uses no augmentation.
model_args:
  num_nodes: 20
  num_person: 1
  num_classes: 10
  embed_dim: 256
  depth: 6
  num_heads: 8
  mlp_ratio: 4.0
  dropout: 0.25
  v_threshold: 0.5
  leak: 0.5
  topology_gamma: 0.5
test_feeder_args:
  window_size: 16
  bone: false
  vel: false
train_args:
  epochs: 250
  batch_size: 64
  learning_rate: 0.01
  final_learning_rate: 1.0e-5
  warm_up_epochs: 10
  weight_decay: 0.0005
  initial_values: authors
  detach_reset: false
