# @package _global_
defaults:
  - /algorithm: ddm_published
  - /learner: td3
  - /task: half_cheetah
  - _self_
standardise_observations: false
learner:
  random_steps: 5000
  own_share: 0
  early_noise: 0
  output_limit: null
budget:
  env_steps: 5_000_000
