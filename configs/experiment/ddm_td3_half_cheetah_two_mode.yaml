# @package _global_
defaults:
  - /experiment/ddm_td3_half_cheetah
  - override /task: half_cheetah_two_mode
  - _self_
algorithm:
  beta: 0.65
  score: linear
  embedding_size: 1
  # The root's velocity. Given every observation, members differ in posture and all run backward.
  observation_weights: {8: 10}
learner:
  own_share: 0.5
