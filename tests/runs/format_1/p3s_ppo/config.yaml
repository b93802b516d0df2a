algorithm:
  name: p3s
  members: 5
  evaluation_episodes: 3
  period: 250
  recent_episodes: 10
  initial_weight: 1.0
  min_distance: 0.05
learner:
  name: ppo
  hidden:
  - 16
  learning_rate: 0.001
  final_rate_share: 1.0
  discount: 0.99
  batch_size: 32
  episodes: 2
  epochs: 2
  gae_lambda: 0.95
  rank_temperature: null
  clip: 0.2
  value_weight: 0.5
  entropy_weight: 0.0
  max_grad_norm: 0.5
  initial_log_std: -0.5
  min_log_std: -3.0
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
