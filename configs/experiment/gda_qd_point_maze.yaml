# @package _global_
defaults:
  - /algorithm: gda_qd
  - /task: point_maze
  - _self_
budget:
  evaluations: 25_000
