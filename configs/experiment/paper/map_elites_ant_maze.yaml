# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_maze
  - override /algorithm: map_elites
  - _self_
