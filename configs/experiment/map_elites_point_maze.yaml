# @package _global_
defaults:
  - /algorithm: map_elites
  - /task: point_maze
  - _self_
algorithm:
  iso_sigma: 0.02
budget:
  evaluations: 125_000
