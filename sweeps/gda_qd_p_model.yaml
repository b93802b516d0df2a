name: gda_qd_p_model
description: The share of GDA-QD's batch that skips the gradient. At 1.0 no child takes one, as in DA-QD.
project: lit_qd
method: grid
metric:
  name: qd_score
  goal: maximize
parameters:
  algorithm.p_model:
    values: [0.0, 0.5, 0.9, 1.0]
  seed:
    values: [0, 1, 2]
program: lit_qd
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - fit
  - --config
  - gda_qd_ant_trap
  - ${args_no_hyphens}
