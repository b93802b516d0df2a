# @package _global_
defaults:
  - /algorithm: ddm
  - /learner: sac
  - /task: humanoid
  - _self_
algorithm:
  evaluation_episodes: 1
learner:
  hidden: [128, 128]
  learning_rate: 1.0e-3
  updates_per_step: 0.25
  random_steps: 5000
  episodes: 12
  tau: 0.02
  target_steps: 3
budget:
  env_steps: 1_500_000
