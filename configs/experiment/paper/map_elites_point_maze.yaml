# @package _global_
defaults:
  - /experiment/paper/gda_qd_point_maze
  - override /algorithm: map_elites
  - _self_
