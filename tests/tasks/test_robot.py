"""task=mujoco, against plain MuJoCo, Gymnasium and mechanics."""

import math
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from lit_qd.errors import InputError
from lit_qd.settings.mujoco import RewardTerms
from tests.tasks.robots import ARM, BOUNDER, BOX, HEXAPOD, ODD, QUADRUPED, robot_of
from tests.tasks.support import play, random_actions, states_of, task_of

GYMNASIUM = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
FUNCTIONS = "tests.tasks.robots"


def plainly(model, controls, substeps, keyframe=None):
    """An MjData after each control, with its derived fields fresh."""
    data = mujoco.MjData(model)
    if keyframe is not None:
        mujoco.mj_resetDataKeyframe(model, data, keyframe)
    for control in controls:
        data.ctrl = control
        mujoco.mj_step(model, data, substeps)
        mujoco.mj_kinematics(model, data)
        yield data


def test_an_arm_follows_plain_mujoco_from_its_keyframe_with_any_control_ranges(tmp_path):
    task = robot_of(ARM, tmp_path)
    assert (task.actions.low, task.actions.high, task.substeps) == ((-1, 0.5), (3, 2), 20)
    actions = random_actions(task, 10, 1)
    episode = play(task, actions)
    controls = np.array([1, 1.25]) + np.array([2, 0.75]) * actions[:, 0].numpy()
    for state, data in zip(
        episode["state"][0, 1:], plainly(mujoco.MjModel.from_xml_string(ARM), controls, 20, 1), strict=True
    ):
        assert_close(task.observe(state), torch.tensor([*data.qpos, *data.qvel]).float())
    first, both = data.qpos.cumsum()
    tip = [0.3 * wave(first) + 0.2 * wave(both) for wave in (math.cos, math.sin)]
    assert_close(episode["descriptor"][0], torch.tensor(tip))
    assert task.descriptor_names == ("final x (m)", "final y (m)")
    assert_close(torch.tensor(task.descriptor_bounds), torch.tensor([[-0.53, 0.53]] * 2), atol=0.01, rtol=0)
    assert task.batch.mocap_pos[0, 0].tolist() == [1, 1, 5]


@pytest.mark.parametrize(("keyframe", "qpos"), [("folded", [0, 3]), (1, [0.5, -1]), (None, [0, 0])])
def test_the_start_is_chosen_by_name_or_number(keyframe, qpos, tmp_path):
    assert robot_of(ARM, tmp_path, keyframe=keyframe).reset(1)[0, :2].tolist() == qpos


def test_gymnasiums_cheetah_is_a_case_of_it():
    built_in = task_of("half_cheetah")
    own = task_of(
        "mujoco",
        xml=str(GYMNASIUM / "half_cheetah.xml"),
        step_seconds=0.05,
        start_noise=0.1,
        reward={"control": 0.6},
        ending={"tilt": 180},
    )
    actions, results = random_actions(own, 50, 3), []
    for task in (built_in, own):
        torch.manual_seed(0)
        episodes = play(task, actions)
        results.append([task.observe(episodes["state"]), episodes["reward"], episodes["descriptor"]])
    assert_close(*results)
    assert own.noisy and own.descriptor_names == ("bfoot on the ground", "ffoot on the ground")


@pytest.mark.parametrize("name", ["ant", "hopper", "walker2d", "humanoid"])
def test_it_finds_the_feet_of_gymnasiums_robots(name):
    built_in = task_of(name)
    assert task_of("mujoco", xml=str(GYMNASIUM / built_in.model_file)).feet == built_in.feet


def test_a_swimmer_gets_no_floor_and_is_described_by_its_position():
    task = task_of("mujoco", xml=str(GYMNASIUM / "swimmer.xml"), reach=2)
    episode = play(task, random_actions(task, 20, 1))
    assert task.floor_height is None and task.descriptor_bounds == ((-2, 2), (-2, 2))
    assert_close(episode["descriptor"][0], torch.tensor(task.batch.qpos[0, :2]).float())


@pytest.mark.parametrize(("xml", "feet"), [(QUADRUPED, 4), (HEXAPOD, 6), (BOUNDER, 2)])
def test_the_examples_stand_on_their_feet_and_are_paid_for_distance(xml, feet):
    task = task_of("mujoco", xml=xml)
    standing = play(task, torch.zeros(30, 1, task.actions.size))
    assert not standing["terminated"] and task.describe(standing["state"][0, -1]).tolist() == [1] * feet
    actions = 0.5 * random_actions(task, 10, 1)
    cost = 0.01 * actions.square().mean(-1).sum()
    assert_close(play(task, actions)["fitness"][0], float(task.batch.qpos[0, 0]) / 0.04 - cost)


@pytest.mark.parametrize("xml", [QUADRUPED, BOUNDER])
def test_the_body_frame_ignores_the_place_and_gives_back_real_steps(xml):
    task = task_of("mujoco", xml=xml)
    frame, states = task.body_frame(), states_of(task, random_actions(task, 6, 2))
    assert_close(frame.moved(states[:-1], frame.change(states[:-1], states[1:])), states[1:])
    elsewhere = states + 5 * torch.eye(task.state_size)[0]
    assert_close(frame.inputs(elsewhere), frame.inputs(states))
    assert_close(task.observe(elsewhere), task.observe(states))


@pytest.mark.parametrize(("degrees", "ends"), [(55, False), (65, True)])
def test_a_walker_ends_when_it_tilts(degrees, ends):
    half = math.radians(degrees) / 2
    for xml, turn in ((QUADRUPED, {3: math.cos(half), 4: math.sin(half)}), (BOUNDER, {2: 2 * half})):
        task = task_of("mujoco", xml=xml)
        qpos = task.start_qpos.copy()
        qpos[list(turn)] = list(turn.values())
        assert task.terminated(task.start_from(qpos[None], task.start_qvel[None])) == ends


def test_an_unnamed_robot_among_other_bodies_with_a_ball_joint_a_tendon_and_activations(tmp_path):
    task = robot_of(ODD, tmp_path, feet=None)
    assert task.feet == ("body4", "body5", "body6") and task.floor_height is None and task.body_frame() is None
    assert task.actions.size == 5 and task.observation_size == (7 + 5 + 4 + 2) + (6 + 6 + 3 + 2) + 2
    states = states_of(task, 0.3 * random_actions(task, 4, 1))[:, 0]
    named = task.named(states)
    assert_close(named.position[0], torch.tensor([2, 1, 0.3]))
    assert named.upright.min() > 0.95 and named.contacts.amax(0).tolist() == [1, 1, 1]
    assert_close(named.act[-1], torch.tensor(task.batch.act[0]).float())
    assert_close(task.named(task.constrain(2 * states)).joint("ball"), named.joint("ball"))


def test_a_foot_that_touches_only_the_robot_is_not_on_the_ground(tmp_path):
    crossed = ODD.replace("2 1 0.3", "2 1 3").replace("0.2 0 -0.15", "0.2 0 0.14")
    task = robot_of(crossed, tmp_path, feet="body4, body5/geom*")
    state = task.reset(1)
    assert task.feet == ("body4", "body5/geom0") and task.batch.sensordata[0].all()
    assert task.describe(state).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("plane", "added"), [('type="plane"', None), ('type="plane" pos="-3 0 0" zaxis="1 0 0"', -0.05)]
)
def test_a_floor_is_added_only_where_there_is_none_to_stand_on(plane, added, tmp_path):
    task = robot_of(BOX.format(height=0).replace('type="plane"', plane), tmp_path)
    assert task.floor_height == pytest.approx(added)
    assert abs(float(states_of(task, torch.zeros(20, 1, 1))[-1, 0, 2])) < 0.06


def test_only_a_walkers_very_wide_servos_are_narrowed(tmp_path):
    wide = Path(QUADRUPED).read_text().replace('range="0 1.4"', 'range="-0.7 4.5"')
    ranges = [
        np.array([task.actions.low, task.actions.high]).T[:3]
        for task in (robot_of(wide, tmp_path), robot_of(wide, tmp_path, servo_reach=9))
    ]
    assert_close(ranges[0], np.array([[-0.3, 0.3], [-0.1, 1.5], [-2.1, -0.7]]))
    assert_close(ranges[1], np.array([[-0.3, 0.3], [-0.7, 4.5], [-2.1, -0.7]]))


def test_named_terms(tmp_path):
    weights = {"forward": 0, "control": 0, "sideways": 2, "speed": 3, "height": 4, "upright": 5, "alive": 6}
    task = task_of(
        "mujoco",
        xml=QUADRUPED,
        reward=weights | {"goal": [1, 2]},
        ending={"height": [0.1, 0.9]},
        descriptor={"info": ["height", "contacts"], "reduce": "mean", "bounds": [[0, 1]] * 5},
        observation=["position", "contacts"],
    )
    before, after = task.reset(1).repeat(2, 1)
    after[:3], after[-5:] = torch.tensor([0.12, 0.16, 0.5]), torch.tensor([1, 1, 1, 1, 3])
    expected = 2 * 4 + 3 * 5 + 4 * 0.5 + 5 + 6 - math.hypot(0.88, 1.84)
    assert float(task.reward(before, torch.ones(12), after)) == pytest.approx(expected)
    assert_close(task.observe(after), torch.tensor([0.12, 0.16, 1, 1, 1, 1]))
    assert task.describe(after).tolist() == [0.5, 1, 1, 1, 1] and task.descriptor_names[0] == "mean height"
    after[2] = 0.95
    assert task.terminated(after) and not task.terminated(before)


def test_users_functions_and_sensors(tmp_path):
    task = robot_of(
        ARM,
        tmp_path,
        reward=f"{FUNCTIONS}.backwards",
        ending=f"{FUNCTIONS}.bent",
        sensors="bend",
        observation={"parts": ["sensors"], "function": f"{FUNCTIONS}.angles"},
        descriptor={"function": f"{FUNCTIONS}.angles", "bounds": [[-1, 3], [-1, 1]]},
    )
    assert set(task.settings.user_code) == {f"{FUNCTIONS}.{name}" for name in ("backwards", "bent", "angles")}
    episode = play(task, torch.ones(30, 1, 2))
    states, length = episode["state"][0], int(episode["length"])
    assert episode["terminated"] and states[length - 1, 1] <= -0.5 < states[length, 1]
    assert_close(episode["fitness"][0], task.named(states[0]).x - task.named(states[-1]).x)
    assert_close(episode["descriptor"][0], states[-1, :2])
    assert_close(task.observe(states), states[:, [1, 0, 1]])


def test_a_blow_up_fails_its_episode_quietly_before_it_can_score(tmp_path, capfd):
    task = robot_of(BOX.format(height=5), tmp_path)
    start = task.reset(3)
    task.batch.qvel[1:, 0] = 1e3, 1e12
    assert play(task, torch.zeros(3, 3, 1), start)["fitness"].isnan().tolist() == [False, True, True]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        (ARM.replace("</actuator>", ""), {}, r"cannot load .*robot.xml: XML"),
        ("", {}, "cannot load"),
        (ARM.replace("<worldbody>", '<include file="gone.xml"/><worldbody>'), {}, "gone.xml"),
        (ARM.replace("<worldbody>", '<asset><mesh file="gone.stl"/></asset><worldbody>'), {}, "gone.stl"),
        (ARM.replace('ctrlrange="0.5 2"', ""), {}, "no ctrlrange: elbow"),
        (BOX.format(height=1).split("<actuator>")[0] + "</mujoco>", {}, "no actuator"),
        (ARM.replace('kp="60"', 'kp="1e9"'), {}, "blows up.*task.timestep below 0.002"),
        (ARM, {"feet": ["toe"]}, "'toe'.*body2/geom0, body3/geom0. Its bodies: body2, body3"),
        (ARM, {"keyframe": "rest"}, "'rest'.*folded, home"),
        (ARM, {"body": "hand"}, "'hand'.*target, body2"),
        (ARM, {"sensors": ["imu"]}, "'imu'.*bend, effort"),
        (ARM, {"actuator_scale": {"wrist": 0}}, "'wrist'.*shoulder, elbow"),
        (ARM, {"reward": f"{FUNCTIONS}.whole_batch"}, r"task.reward: .* gave the shape \(\)"),
        (ARM, {"ending": f"{FUNCTIONS}.no_such_joint"}, "task.ending: .*'wrist'.*shoulder, elbow"),
        (ARM, {"descriptor": {"info": ["colour"]}}, "'colour'.*height"),
        (ARM, {"descriptor": {"function": f"{FUNCTIONS}.angles"}}, "task.descriptor.bounds"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and value and "<" not in value else "",
)
def test_bad_input_is_refused_with_its_cause_and_the_names_that_exist(text, settings, words, tmp_path):
    with pytest.raises(InputError, match=words):
        robot_of(text, tmp_path, **settings)


def test_a_missing_file_is_refused_with_its_neighbours():
    with pytest.raises(InputError, match=r"no file .*quadrupd.xml.*bounder.xml"):
        task_of("mujoco", xml=QUADRUPED.replace("quadruped", "quadrupd"))


@pytest.mark.parametrize(
    ("reward", "weights"),
    [
        (None, {"forward": 1, "control": 0.01}),
        ("speed", {"speed": 1}),
        (["forward", "alive"], {"forward": 1, "alive": 1}),
        ({"alive": 2}, {"forward": 1, "alive": 2, "control": 0.01}),
        ({"goal": [1, 2]}, {"goal": 1, "control": 0.01}),
        ("my_module.fn", {}),
    ],
)
def test_a_reward_may_be_written_short(reward, weights):
    assert RewardTerms.model_validate(reward).weights == weights


def test_an_unknown_term_is_refused_with_those_that_exist():
    with pytest.raises(ValueError, match="forward, sideways"):
        RewardTerms.model_validate("fast")
