name: ddm_beta_temperature_bayes
description: A Bayesian search over DDM's diversity weight and sampling temperature.
project: lit_qd
method: bayes
run_cap: 30
metric:
  name: routes
  goal: maximize
parameters:
  algorithm.beta:
    distribution: uniform
    min: 0.0
    max: 0.9
  algorithm.temperature:
    distribution: log_uniform_values
    min: 0.1
    max: 10.0
program: lit_qd
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - ddm_ppo_point_walls
  - ${args_no_hyphens}
