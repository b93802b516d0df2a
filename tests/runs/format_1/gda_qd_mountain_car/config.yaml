algorithm:
  name: gda_qd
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
  p_model: 0.7
learner: null
task:
  name: gymnasium
  episode_length: 20
  offset: 0.11
  reward_delay: 1
  kwargs: {}
  descriptor:
    observation:
    - 0
    - 1
    info: null
    function: null
    reduce: final
    bounds:
    - - -1.2
      - 0.6
    - - -0.07
      - 0.07
  id: MountainCarContinuous-v0
  workers: auto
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
