# @package _global_
defaults:
  - /algorithm: diayn
  - /learner: sac
  - /task: point_maze
  - _self_
learner:
  hidden: [64, 64]
  learning_rate: 1.0e-3
  batch_size: 128
  updates_per_step: 0.1
  initial_alpha: 0.1
budget:
  env_steps: 50_000
