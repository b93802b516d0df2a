name: mujoco
