# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: dqn
  - /task: frozen_lake_4x4
  - _self_
learner:
  hidden: [64]
  learning_rate: 3.0e-3
  discount: 0.95
  tau: 0.1
  target_steps: 1
  episodes: 16
  batch_size: 128
  buffer_size: 200_000
  updates_per_step: 0.1
budget:
  evaluations: 20_000
