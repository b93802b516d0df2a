# @package _global_
defaults:
  - /experiment/paper/gda_qd_point_maze
  - override /algorithm: da_qd
  - _self_
