# @package _global_
defaults:
  - /algorithm: gda_qd
  - /task: ant_trap
  - _self_
budget:
  evaluations: 25_000
