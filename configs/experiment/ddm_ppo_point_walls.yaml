# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: ppo
  - /task: point_walls
  - _self_
learner:
  hidden: [32, 32]
  episodes: 16
  epochs: 3
  discount: 0.995
  rank_temperature: 0.3
  batch_size: 512
  min_log_std: -1.0
budget:
  iterations: 1000
