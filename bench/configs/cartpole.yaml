defaults:
  - algorithm: ddm
  - learner: ppo
  - task: gymnasium
task:
  id: CartPole-v1
budget:
  env_steps: 5e5
