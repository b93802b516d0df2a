# @package _global_
defaults:
  - /experiment/ddm_td3_half_cheetah
  - override /task: ant_two_mode
  - _self_
algorithm:
  beta: 0.65
  score: linear
  embedding_size: 1
  # The root's forward velocity.
  observation_weights: {13: 10}
learner:
  own_share: 0.5
