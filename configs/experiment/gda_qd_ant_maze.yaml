# @package _global_
defaults:
  - /experiment/gda_qd_ant_trap
  - override /task: ant_maze
  - _self_
