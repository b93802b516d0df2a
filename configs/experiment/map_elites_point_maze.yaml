# @package _global_
defaults:
  - /algorithm: map_elites
  - /task: point_maze
  - _self_
budget:
  evaluations: 125_000
