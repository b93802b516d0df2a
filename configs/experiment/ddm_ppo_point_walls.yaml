# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: ppo
  - /task: point_walls
  - _self_
algorithm:
  beta: 0.7
  beta_period: 100
  spare_best: true
  observation_weights: 1.0
  epsilon: 0.25
  memory_weight: 3.0
  memory_length: 1.5
  encoder:
    episodes: 16
learner:
  hidden: [32, 32]
  episodes: 16
  epochs: 4
  discount: 1.0
  gae_lambda: 1.0
  batch_size: 512
  min_log_std: -1.0
budget:
  iterations: 600
