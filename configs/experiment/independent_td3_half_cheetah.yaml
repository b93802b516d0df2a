# @package _global_
# Plain TD3.
defaults:
  - /algorithm: independent
  - /learner: td3
  - /task: half_cheetah
  - _self_
algorithm:
  members: 1
  evaluation_episodes: 1
learner:
  hidden: [128, 128]
  learning_rate: 1.0e-3
  random_steps: 5000
  batch_size: 128
  tau: 0.01
  discount: 0.98
budget:
  env_steps: 100_000
