# @package _global_
defaults:
  - /experiment/paper/ddm_dqn_frozen_lake_4x4
  - override /task: frozen_lake_8x8
  - _self_
