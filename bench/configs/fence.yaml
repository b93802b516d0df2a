# A straight fence of three panels. Its two gaps differ in width, and neither is on the way to the goal.
defaults:
  - ddm_ppo_point_walls
task:
  route_x: 6
  walls:
    - [[6, -5], [6, -3.2]]
    - [[6, -2], [6, 2.5]]
    - [[6, 3.3], [6, 5.5]]
