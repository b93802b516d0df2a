# @package _global_
defaults:
  - /experiment/paper/gda_qd_point_maze
  - override /task: ant_maze
  - _self_
budget:
  evaluations: 4_000_000
