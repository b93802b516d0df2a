# @package _global_
defaults:
  - /experiment/independent_td3_half_cheetah
  - override /task: ant_trap
  - _self_
learner:
  noise: 0.2
  target_steps: 3
  saturation_cost: 0.02
  updates_per_step: 0.5
  episodes: 5
