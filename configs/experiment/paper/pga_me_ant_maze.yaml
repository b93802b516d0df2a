# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_maze
  - override /algorithm: pga_me
  - _self_
