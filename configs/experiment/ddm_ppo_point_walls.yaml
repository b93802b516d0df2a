# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: ppo
  - /task: point_walls
  - _self_
algorithm:
  beta: 0.35
  beta_period: 150
  beta_until: 0.85
  spare_best: true
  restart_period: 150
  restart_until: 0.85
  min_separation: 2.0
  observation_weights: 1.0
  embedding_size: 2
  epsilon: 0.25
  row_rate: 0.3
  memory_weight: 3.0
  memory_length: 0.7
  encoder:
    episodes: 16
learner:
  hidden: [32, 32]
  learning_rate: 2.5e-3
  final_rate_share: 0.3
  episodes: 16
  epochs: 3
  discount: 0.995
  rank_temperature: 0.3
  batch_size: 512
  min_log_std: -1.0
budget:
  iterations: 1500
