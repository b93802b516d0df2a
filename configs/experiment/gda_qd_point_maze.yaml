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
    learning_rate: 1.0e-2
    max_steps: 2500
    refit_every: 2
    buffer_size: 3_000_000
  imagination:
    rounds: 22
    add_buffer: 2500
  critic:
    steps: 150
budget:
  evaluations: 25_000
