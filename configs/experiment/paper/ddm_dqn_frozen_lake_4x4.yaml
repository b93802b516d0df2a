# @package _global_
defaults:
  - /experiment/ddm_dqn_frozen_lake_4x4
  - override /algorithm: ddm_published
  - _self_
standardise_observations: false
learner:
  final_rate_share: 0
  own_share: 0
