defaults:
  - algorithm: independent
  - learner: td3
  - task: gymnasium
task:
  id: Pendulum-v1
algorithm:
  members: 1
  evaluation_episodes: 20
learner:
  hidden: [64, 64]
  learning_rate: 1.0e-3
  batch_size: 128
  discount: 0.98
budget:
  env_steps: 2e4
