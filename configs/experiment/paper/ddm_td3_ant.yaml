# @package _global_
defaults:
  - /experiment/paper/ddm_td3_half_cheetah
  - override /task: ant
  - _self_
