# @package _global_
defaults:
  - /experiment/paper/gda_qd_point_maze
  - override /algorithm: pga_me
  - _self_
