# @package _global_
defaults:
  - /experiment/map_elites_ant_trap
  - override /task: ant_maze
  - _self_
