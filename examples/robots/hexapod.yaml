algorithm: gda_qd
task:
  name: mujoco
  xml: hexapod/scene.xml
budget:
  minutes: 4.5
