# @package _global_
defaults:
  - /algorithm: map_elites
  - /task: ant_trap
  - _self_
budget:
  evaluations: 25_000
