# @package _global_
defaults:
  - /experiment/ddm_td3_ant
  - override /task: humanoid
  - _self_
learner:
  target_steps: 3
  discount: 0.98
  tau: 0.02
