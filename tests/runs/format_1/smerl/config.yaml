algorithm:
  name: smerl
  members: 5
  evaluation_episodes: 3
  discriminator_hidden:
  - 64
  - 64
  discriminator_learning_rate: 0.001
  skill_reward_scale: 2.0
  target: null
  margin: 0.1
learner:
  name: sac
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
  initial_alpha: 1.0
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
