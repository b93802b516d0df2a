# @package _global_
defaults:
  - /algorithm: es
  - /task: ant_trap
  - _self_
budget:
  evaluations: 50_000
