# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_trap
  - override /algorithm: map_elites
  - _self_
