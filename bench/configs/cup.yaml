# One wide cup, off centre, between the start and a goal that is off centre too.
defaults:
  - ddm_ppo_point_walls
task:
  goal: [10, -2]
  walls:
    - [[5, -4], [5, 2]]
    - [[3, -4], [5, -4]]
    - [[3, 2], [5, 2]]
