algorithm:
  name: da_qd
  hidden:
  - 8
  batch_size: 16
  iso_sigma: 0.01
  line_sigma: 0.1
  variation: null
  surrogate:
    hidden:
    - 8
    members: 2
    frequencies: 0
    body_frame: true
    loss: l1
    learning_rate: 0.003
    decay: true
    batch_size: 16
    max_steps: 10
    patience: null
    refit_every: 2
    buffer_size: 500
  imagination:
    rounds: 2
    add_buffer: null
    adaptive: true
learner: null
task:
  name: point_maze
  episode_length: 20
  offset: 2.3431
  reward_delay: 1
  random_start: false
  goal:
  - -0.5
  - 0.8
  walls:
  - - - -0.5
      - 1.0
    - - -0.5
      - -0.49
  - - - -1.0
      - 0.5
    - - 0.2
      - 0.21
archive:
  kind: auto
  shape:
  - 10
  - 10
  cells: 2500
  replays: 4
seed: 0
budget:
  evaluations: null
  env_steps: null
  iterations: 2
  minutes: null
horizon:
  evaluations: null
  env_steps: null
  iterations: 2
  minutes: null
compile: auto
trainer:
  accelerator: cpu
  devices: 1
  num_nodes: 1
  strategy: auto
  precision: 32-true
  enable_progress_bar: true
  deterministic: null
  detect_anomaly: false
  profiler: null
  threads: null
logger:
  name: none
checkpoint:
  every_seconds: 180.0
