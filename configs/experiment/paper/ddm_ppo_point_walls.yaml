# @package _global_
defaults:
  - /experiment/ddm_ppo_point_walls
  - override /algorithm: ddm_published
  - _self_
learner:
  final_rate_share: 0.3
budget:
  iterations: 1500
