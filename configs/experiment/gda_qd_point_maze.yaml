# @package _global_
defaults:
  - /algorithm: gda_qd
  - /task: point_maze
  - _self_
algorithm:
  surrogate:
    hidden: [64, 64]
    members: 1
    frequencies: 5
    max_steps: 3000
  imagination:
    rounds: 20
    add_buffer: 1024
budget:
  evaluations: 25_000
