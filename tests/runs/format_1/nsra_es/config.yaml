algorithm:
  name: nsra_es
  hidden:
  - 8
  batch_size: 16
  sigma: 0.02
  learning_rate: 0.01
  agents: 5
  neighbours: 10
  patience: 50
  weight_step: 0.05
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
