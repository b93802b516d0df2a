name: ddm_beta_temperature
description: How DDM's diversity weight and sampling temperature change the routes that its members find.
project: lit_qd
method: grid
# Not the objective that beta weighs, which a larger beta would raise by itself.
metric:
  name: routes
  goal: maximize
parameters:
  algorithm.beta:
    values: [0, 0.45, 0.9]
  algorithm.temperature:
    values: [0.3, 1.0, 3.0]
  seed:
    values: [0, 1]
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
