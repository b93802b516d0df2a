# @package _global_
defaults:
  - /experiment/ddm_td3_ant
  - override /task: ant_two_mode
  - _self_
