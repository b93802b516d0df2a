# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_trap
  - override /algorithm: da_qd
  - _self_
