# @package _global_
defaults:
  - /experiment/paper/gda_qd_point_maze
  - override /task: ant_trap
  - _self_
