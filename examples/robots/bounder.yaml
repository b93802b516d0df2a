algorithm: gda_qd
task:
  name: mujoco
  xml: bounder.xml
budget:
  minutes: 4.5
