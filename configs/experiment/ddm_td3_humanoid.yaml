# @package _global_
defaults:
  - /experiment/ddm_td3_ant
  - override /task: humanoid
  - _self_
