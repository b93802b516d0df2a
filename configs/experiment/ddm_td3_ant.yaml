# @package _global_
defaults:
  - /experiment/ddm_td3_half_cheetah
  - override /task: ant
  - _self_
learner:
  batch_size: 256
  updates_per_step: 0.25
  random_steps: 5000
  episodes: 3
  discount: 0.99
  layer_norm: true
  # Large actions throw this body over, so they are kept small until a critic is sure of them.
  saturation_cost: 0.5
  early_noise: 0
budget:
  env_steps: 1_500_000
