# @package _global_
defaults:
  - /algorithm: gda_qd
  - /task: point_maze
  - _self_
algorithm:
  iso_sigma: 0.02
  surrogate:
    hidden: [64, 64]
    members: 1
    frequencies: 5
    candidates: 4
    max_steps: 1200
    refit_every: 2
  imagination:
    rounds: 26
    add_buffer: 2500
  critic:
    steps: 150
budget:
  evaluations: 25_000
