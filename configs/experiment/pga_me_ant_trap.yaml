# @package _global_
defaults:
  - /algorithm: pga_me
  - /task: ant_trap
  - _self_
budget:
  evaluations: 25_000
