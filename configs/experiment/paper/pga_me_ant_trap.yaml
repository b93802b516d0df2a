# @package _global_
defaults:
  - /experiment/paper/gda_qd_ant_trap
  - override /algorithm: pga_me
  - _self_
