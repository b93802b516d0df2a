"""Small MJCF files, and users' functions of a robot's state."""

from pathlib import Path

import torch

from tests.tasks.support import task_of

EXAMPLES = Path(__file__).parents[2] / "examples" / "robots"
QUADRUPED, HEXAPOD, BOUNDER = (str(EXAMPLES / name) for name in ("quadruped.xml", "hexapod/scene.xml", "bounder.xml"))

ARM = """
<mujoco>
  <compiler angle="radian"/>
  <default><geom type="capsule" size="0.02"/><joint axis="0 0 1" damping="1" armature="0.1"/></default>
  <worldbody>
    <body name="target" mocap="true" pos="0 0 5"><geom type="sphere" size="0.01"/></body>
    <body pos="0 0 1">
      <joint name="shoulder"/><geom fromto="0 0 0 0.3 0 0"/>
      <body pos="0.3 0 0"><joint name="elbow"/><geom fromto="0 0 0 0.2 0 0"/></body>
    </body>
  </worldbody>
  <actuator>
    <position name="shoulder" joint="shoulder" kp="60" kv="8" ctrlrange="-1 3"/>
    <motor joint="elbow" ctrlrange="0.5 2"/>
  </actuator>
  <sensor><jointpos name="bend" joint="elbow"/><jointactuatorfrc name="effort" joint="elbow"/></sensor>
  <keyframe><key name="folded" qpos="0 3"/><key name="home" qpos="0.5 -1" qvel="0 2" mpos="1 1 5"/></keyframe>
</mujoco>
"""

BOX = """
<mujoco>
  <worldbody>
    <geom type="plane" size="0 0 1" friction="0.5"/>
    <body pos="0 0 {height}">
      <freejoint/><geom type="box" size="0.2 0.2 0.05" mass="1" friction="0.5"/><site name="s"/>
    </body>
  </worldbody>
  <actuator><motor name="push" site="s" gear="1 0 0 0 0 0" ctrlrange="-4 4"/></actuator>
</mujoco>
"""

ODD = """
<mujoco>
  <default><joint damping="0.5" armature="0.02"/><geom type="capsule" size="0.02"/></default>
  <worldbody>
    <body pos="3 0 -0.05"><geom type="box" size="9 9 0.05"/></body>
    <body pos="-1 1 0.1"><freejoint/><geom type="sphere" size="0.1"/></body>
    <body pos="2 1 0.3" euler="90 0 0">
      <freejoint/><geom type="box" size="0.2 0.03 0.2"/>
      <body pos="0.2 0 0.15"><joint name="ball" type="ball"/><geom fromto="0 -0.05 0 0 -0.28 0"/><site name="a"/></body>
      <body pos="0.2 0 -0.15"><joint name="left"/><geom fromto="0 -0.05 0 0 -0.28 0"/></body>
      <body pos="-0.2 0 0">
        <joint name="rear"/><geom fromto="0 -0.28 -0.1 0 -0.28 0"/><geom fromto="0 -0.28 0 0 -0.28 0.1"/>
      </body>
    </body>
  </worldbody>
  <tendon><fixed name="cord"><joint joint="left" coef="1"/></fixed></tendon>
  <actuator>
    <orientation joint="ball" kp="20" ctrlrange="-0.2 0.2"/>
    <general tendon="cord" dyntype="filter" dynprm="0.05" ctrlrange="-1 1"/>
    <intvelocity joint="rear" kp="20" ctrlrange="-1 1" actrange="-0.3 0.3"/>
  </actuator>
</mujoco>
"""


def robot_of(text, folder, **settings):
    (path := folder / "robot.xml").write_text(text)
    return task_of("mujoco", xml=str(path), **settings)


def backwards(state, action, next_state):
    return state.x - next_state.x


def bent(state):
    return state.joint("elbow") > -0.5


def angles(state):
    return torch.stack([state.joint("shoulder"), state.joint("elbow")], dim=-1)


def whole_batch(state, action, next_state):
    return action.square().sum()


def no_such_joint(state):
    return state.joint("wrist") > 0
