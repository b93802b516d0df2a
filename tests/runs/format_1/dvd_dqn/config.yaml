algorithm:
  name: dvd
  members: 5
  evaluation_episodes: 3
  states: 20
  weights:
  - 0.0
  - 0.5
learner:
  name: dqn
  hidden:
  - 16
  learning_rate: 0.001
  final_rate_share: 0.05
  discount: 0.99
  batch_size: 32
  episodes: 2
  buffer_size: 1000
  updates_per_step: 0.5
  random_steps: 10
  tau: 0.1
  target_steps: 3
  reward_scale: 1.0
  own_share: 0.0
  final_epsilon: 0.05
  epsilon_share: 0.1
task:
  name: frozen_lake_4x4
  episode_length: 100
  offset: 0.0
  reward_delay: 1
  map:
  - SFFF
  - FHFH
  - FFFH
  - HFFG
  slippery: false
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
