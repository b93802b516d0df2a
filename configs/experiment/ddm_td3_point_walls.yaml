# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: td3
  - /task: point_walls
  - _self_
algorithm:
  beta: 0.7
  beta_period: 200
  beta_until: 0.66
  score: linear
  embedding_size: 2
  observation_weights: 1.0
  epsilon: 0.25
  row_rate: 0.05
learner:
  hidden: [64, 64]
  learning_rate: 1.0e-3
  reward_scale: 0.01
  target_steps: 5
  tau: 0.02
  noise: 0.2
  held_noise: 0.4
  saturation_cost: 0.001
  own_share: 0.92
  episodes: 8
  batch_size: 128
  updates_per_step: 0.1
budget:
  iterations: 300
