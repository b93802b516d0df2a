# @package _global_
defaults:
  - /experiment/paper/ddm_td3_half_cheetah
  - override /task: humanoid
  - _self_
