defaults:
  - algorithm: gda_qd
  - task: gymnasium
task:
  id: MountainCarContinuous-v0
  episode_length: 200
  descriptor:
    observation: [0, 1]
    reduce: final
    bounds: [[-1.2, 0.6], [-0.07, 0.07]]
budget:
  evaluations: 5e3
