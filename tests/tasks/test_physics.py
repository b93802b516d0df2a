"""Damage and changes of the world, against mechanics."""

import mujoco
import numpy as np
import pytest
import torch

from lit_qd.errors import InputError
from lit_qd.settings.mujoco import PhysicsSettings
from lit_qd.tasks.physics import change_physics
from tests.tasks.robots import BOX, robot_of
from tests.tasks.support import random_actions, states_of, task_of

LEVER = """
<mujoco>
  <compiler angle="radian"/>
  <worldbody><body><joint name="hinge" range="-1 1" {}/><geom size="0.1"/></body></worldbody>
  <actuator><{} name="drive" joint="hinge"/></actuator>
</mujoco>
"""


def torque(joint, actuator, **changes):
    model = mujoco.MjModel.from_xml_string(LEVER.format(joint, actuator))
    change_physics(model, PhysicsSettings(**changes))
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.ctrl[:], data.act[:] = 0.2, 0.1, 0.9, 0.5
    mujoco.mj_forward(model, data)
    return data.qfrc_actuator[0]


@pytest.mark.parametrize("scale", [0, 0.4, 2.5])
@pytest.mark.parametrize(
    ("joint", "actuator"),
    [
        ("", 'motor gear="3"'),
        ("", 'position kp="10" kv="1" gear="2"'),
        ("", 'position kp="100" forcerange="-1 1"'),
        ('actuatorfrcrange="-1 1"', 'position kp="100"'),
        ("", 'velocity kv="2"'),
        ("", 'pid kp="5" kv="1" ki="2"'),
        ("", 'muscle lengthrange="-1 1"'),
        ("", 'muscle lengthrange="-1 1" force="30"'),
    ],
)
def test_any_actuator_gives_that_share_of_its_force(joint, actuator, scale):
    whole = torque(joint, actuator)
    assert whole != 0 and torque(joint, actuator, actuator_scale={"drive": scale}) == pytest.approx(scale * whole)


def test_a_dc_motor_is_weakened_through_its_limit():
    motor = 'dcmotor motorconst="1" resistance="0.1"'
    assert torque("", motor, actuator_scale={"drive": 0}) == 0
    assert torque("", f'{motor} saturation="2"', actuator_scale={"drive": 0.5}) == 1
    with pytest.raises(InputError, match="force limit"):
        torque("", motor, actuator_scale={"drive": 0.5})


@pytest.mark.parametrize(("scales", "dead"), [({"hip_1": 0}, [2]), ({3: 0}, [3]), ({"*_4:0": None}, [0, 1])])
def test_a_dead_motor_of_a_built_in_robot_is_one_that_is_never_driven(scales, dead):
    damaged, whole = task_of("ant_trap", actuator_scale=scales), task_of("ant_trap")
    actions = random_actions(whole, 10, 2)
    idle = actions * ~torch.from_numpy(np.isin(range(8), dead))
    assert damaged.actions == whole.actions
    assert torch.equal(states_of(damaged, actions), states_of(whole, idle))


@pytest.mark.parametrize("scale", [0, 0.5, 2])
def test_a_box_falls_with_the_scaled_gravity(scale, tmp_path):
    task = robot_of(BOX.format(height=10), tmp_path, gravity_scale=scale)
    last = task.named(states_of(task, torch.zeros(10, 1, 1))[-1, 0])
    assert float(last.qvel[2]) == pytest.approx(-9.81 * scale * 0.4)


@pytest.mark.parametrize("scale", [0, 0.4, 1])
def test_a_pushed_box_slides_against_the_scaled_friction(scale, tmp_path):
    task = robot_of(BOX.format(height=0.05), tmp_path, friction_scale=scale)
    last = task.named(states_of(task, torch.ones(25, 1, 1))[-1, 0])
    assert float(last.qvel[0]) == pytest.approx(max(0, 4 - 0.5 * scale * 9.81), abs=0.1)
