algorithm:
  name: independent
  members: 2
  evaluation_episodes: 3
learner:
  name: td3
  hidden:
  - 8
  learning_rate: 0.0003
  final_rate_share: 1.0
  discount: 0.99
  batch_size: 16
  episodes: 1
  buffer_size: 500
  updates_per_step: 1.0
  random_steps: 5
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
  name: gymnasium
  episode_length: 10
  offset: null
  reward_delay: 1
  kwargs: {}
  descriptor: null
  id: Pendulum-v1
  workers: auto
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
