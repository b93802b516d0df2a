# @package _global_
defaults:
  - /algorithm: pga_me
  - /task: ant_trap
  - _self_
algorithm:
  p_mutation: 0.9
  critic:
    discount: 0.9
    tau: 0.05
    saturation_cost: 0.05
    child_steps: 10
budget:
  evaluations: 25_000
