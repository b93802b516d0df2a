# @package _global_
defaults:
  - /algorithm: es
  - /task: ant_trap
  - _self_
algorithm:
  batch_size: 128
  sigma: 0.03
budget:
  evaluations: 50_000
