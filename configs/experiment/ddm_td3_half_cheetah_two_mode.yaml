# @package _global_
defaults:
  - /experiment/ddm_td3_half_cheetah
  - override /task: half_cheetah_two_mode
  - _self_
