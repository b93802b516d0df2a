# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_maze
  - override /algorithm: da_qd
  - _self_
