# @package _global_
defaults:
  - /experiment/ddm_td3_half_cheetah
  - override /task: half_cheetah_two_mode
  - _self_
# Tuned on raw observations. With standardised ones, the forward member was half as fast.
standardise_observations: false
algorithm:
  beta: 0.65
  score: linear
  embedding_size: 1
  # The root's velocity. Given every observation, members differ in posture and all run backward.
  observation_weights: {8: 10}
learner:
  own_share: 0.5
