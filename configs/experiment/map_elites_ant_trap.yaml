# @package _global_
defaults:
  - /algorithm: map_elites
  - /task: ant_trap
  - _self_
algorithm:
  iso_sigma: 0.02
budget:
  evaluations: 25_000
