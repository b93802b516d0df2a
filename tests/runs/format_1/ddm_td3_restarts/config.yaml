algorithm:
  name: ddm
  members: 5
  evaluation_episodes: 3
  beta: 0.2
  beta_period: 3
  beta_until: null
  near_best: 0.03
  spare_best: false
  restart_period: 1
  min_separation: 0.0
  restart_until: 0.9
  temperature: 1.0
  standardise_returns: true
  observation_weights: null
  encoder:
    width: 16
    heads: 2
    layers: 1
    tokens: 25
    anchored: true
    learning_rate: 0.001
    steps: 1
    episodes: 8
  embedding_size: null
  row: mean
  row_rate: 1.0
  objective: log_det
  epsilon: 0.01
  repair: false
  gradient: score
  bonus: standardised
  score: exact
  pool: 256
  memory_weight: 1.0
  memory_length: 0.5
  memory_every: 10
  memory_size: 20
learner:
  name: td3
  hidden:
  - 16
  learning_rate: 0.0003
  final_rate_share: 1.0
  discount: 0.99
  batch_size: 32
  episodes: 2
  buffer_size: 1000
  updates_per_step: 0.15
  random_steps: 10
  tau: 0.005
  target_steps: 1
  reward_scale: 1.0
  own_share: 0.0
  noise: 0.1
  held_noise: 0.0
  hold_steps: 10
  policy_noise: 0.2
  noise_clip: 0.5
  policy_delay: 2
  saturation_cost: 0.0
task:
  name: point_walls
  episode_length: 20
  offset: 5.91
  reward_delay: 1
  arena:
  - - -2.0
    - 12.0
  - - -7.0
    - 7.0
  goal:
  - 10.0
  - 0.0
  goal_reach: 0.75
  walls:
  - - - 5.0
      - -1.0
    - - 5.0
      - 1.0
  - - - 4.0
      - -1.0
    - - 5.0
      - -1.0
  - - - 4.0
      - 1.0
    - - 5.0
      - 1.0
  - - - 5.0
      - 2.0
    - - 5.0
      - 4.0
  - - - 4.0
      - 2.0
    - - 5.0
      - 2.0
  - - - 4.0
      - 4.0
    - - 5.0
      - 4.0
  - - - 5.0
      - -4.0
    - - 5.0
      - -2.0
  - - - 4.0
      - -4.0
    - - 5.0
      - -4.0
  - - - 4.0
      - -2.0
    - - 5.0
      - -2.0
  route_x: 5.0
archive:
  kind: auto
  shape: null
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
