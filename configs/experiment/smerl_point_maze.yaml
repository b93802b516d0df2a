# @package _global_
defaults:
  - /experiment/diayn_point_maze
  - override /algorithm: smerl
  - _self_
algorithm:
  target: -66
