# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: td3
  - /task: point_walls
  - _self_
learner:
  hidden: [64, 64]
  learning_rate: 1.0e-3
  reward_scale: 0.01
  target_steps: 5
  tau: 0.02
  noise: 0.2
  held_noise: 0.2
  episodes: 8
  batch_size: 128
  updates_per_step: 0.1
budget:
  iterations: 600
