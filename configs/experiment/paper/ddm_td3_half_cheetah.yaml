# @package _global_
# DDM as published: Eq. 4 on raw returns, a free Eq. 5, one random embedding a member, det S repaired, a fixed beta.
defaults:
  - /algorithm: ddm
  - /learner: td3
  - /task: half_cheetah
  - _self_
standardise_observations: false
algorithm:
  beta: 0.1
  standardise_returns: false
  observation_weights: 1.0
  row: random
  objective: det
  repair: true
  epsilon: 1.0e-6
  encoder:
    anchored: false
learner:
  random_steps: 5000
budget:
  env_steps: 5_000_000
