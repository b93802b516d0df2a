algorithm: gda_qd
task:
  name: mujoco
  xml: quadruped.xml
budget:
  minutes: 4.5
