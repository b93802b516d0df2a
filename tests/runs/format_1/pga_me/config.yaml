algorithm:
  name: pga_me
  hidden:
  - 8
  batch_size: 16
  iso_sigma: 0.01
  line_sigma: 0.1
  variation: null
  critic:
    hidden:
    - 8
    learning_rate: 0.001
    steps: 6
    batch_size: 16
    buffer_size: 500
    discount: 0.99
    reward_scale: 1.0
    tau: 0.02
    policy_noise: 0.2
    noise_clip: 0.5
    saturation_cost: 0.0
    child_steps: 3
    child_learning_rate: 0.001
    child_batch_size: 64
  p_mutation: 0.5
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
