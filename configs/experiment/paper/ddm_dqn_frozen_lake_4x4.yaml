# @package _global_
# DDM as published: Eq. 4 on raw returns, a free Eq. 5, one random embedding a member, det S repaired, a fixed beta.
defaults:
  - /experiment/ddm_dqn_frozen_lake_4x4
  - _self_
standardise_observations: false
algorithm:
  beta: 0.1
  beta_period: null
  spare_best: false
  memory_weight: 0
  standardise_returns: false
  observation_weights: 1.0
  embedding_size: null
  row: random
  row_rate: 1.0
  objective: det
  repair: true
  epsilon: 1.0e-6
  score: exact
  bonus: standardised
  encoder:
    anchored: false
learner:
  own_share: 0
