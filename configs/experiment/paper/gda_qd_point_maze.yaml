# @package _global_
# Tables 2 and 3 of the GDA-QD paper, where they differ from the defaults.
defaults:
  - /algorithm: gda_qd
  - /task: point_maze
  - _self_
standardise_observations: false
algorithm:
  batch_size: 512
  iso_sigma: 0.01
  p_model: 0.9
  gradient: critic
  surrogate:
    frequencies: 0
    hidden: [512, 512]
    members: 4
    walls: false
    body_frame: false
    state_noise: 0.0
    loss: nll
    learning_rate: 1.0e-3
    decay: false
    batch_size: 512
    max_steps: 2000
    patience: 10
    refit_every: 25
    buffer_size: 4_000_000
  imagination:
    rounds: 100
    add_buffer: 512
    adaptive: false
  critic:
    hidden: [256, 256]
    learning_rate: 3.0e-4
    tau: 0.005
    child_steps: 100
    child_batch_size: 256
archive:
  replay_share: 0.0
budget:
  evaluations: 1_000_000
