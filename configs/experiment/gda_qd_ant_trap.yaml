# @package _global_
defaults:
  - /algorithm: gda_qd
  - /task: ant_trap
  - _self_
algorithm:
  iso_sigma: 0.02
  surrogate:
    hidden: [128, 128, 128]
    members: 1
    frequencies: 2
    loss: mse
    max_steps: 3000
    refit_every: 3
  imagination:
    rounds: 20
    add_buffer: 2500
  critic:
    discount: 0.9
    tau: 0.05
    saturation_cost: 0.05
    child_steps: 10
budget:
  evaluations: 25_000
