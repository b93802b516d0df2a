# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: td3
  - /task: half_cheetah
  - _self_
algorithm:
  evaluation_episodes: 1
learner:
  hidden: [128, 128]
  learning_rate: 1.0e-3
  batch_size: 128
  updates_per_step: 0.5
  random_steps: 2000
  tau: 0.01
  saturation_cost: 0.02
  discount: 0.98
budget:
  env_steps: 500_000
