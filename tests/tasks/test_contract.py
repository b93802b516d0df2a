"""What every task has to do."""

import json
from importlib.resources import files

import gymnasium
import pytest
import torch
import yaml
from gymnasium.utils.env_checker import check_env
from torch.testing import assert_close
from torchrl.envs import check_env_specs

from lit_qd.tasks.env import TaskEnv
from tests.tasks.support import play, random_actions, states_of, task_of

CONFIGS = {path.name.removesuffix(".yaml"): path for path in (files("lit_qd.configs") / "task").iterdir()}
NEEDED = {
    "mujoco": {"xml": "examples/robots/quadruped.xml"},
    "gymnasium": {"id": "Pendulum-v1", "descriptor": {"observation": [0, 1]}},
    "torchrl": {"factory": "tests.tasks.own_tasks.Walk", "episode_length": 20},
    "custom": {"factory": "tests.tasks.own_tasks.Slide"},
}
REGISTERED = {"PointMaze": "point_maze", "PointWalls": "point_walls", "AntTrap": "ant_trap", "AntMaze": "ant_maze"}


@pytest.fixture(params=sorted(CONFIGS))
def task(request):
    config = yaml.safe_load(CONFIGS[request.param].read_text())
    assert config == {"name": request.param}
    task = task_of(**config, **NEEDED.get(request.param, {}))
    yield task
    task.close()


def functions_of(task, state, action):
    readers = (task.observe, task.terminated, task.ended, task.describe, task.position, task.constrain)
    return [task.reward(state, action, state), *(read(state) for read in readers)]


def test_torchrl_accepts_it(task):
    env = TaskEnv(task, 3)
    check_env_specs(env)
    assert env.rollout(4, break_when_any_done=False).shape == (3, 4)


def test_a_partial_reset_leaves_the_other_episodes_alone(task):
    env, actions, results = TaskEnv(task, 3), random_actions(task, 2, 3), []
    for restart in (False, True):
        torch.manual_seed(0)
        data = env.step_mdp(env.step(env.reset().set("action", actions[0])))
        if restart:
            data = env.reset(data.set("_reset", torch.tensor([[False], [True], [False]])))
        results.append(env.step(data.set("action", actions[1]))["next"])
    assert results[1]["step_count"].flatten().tolist() == [2, 1, 2]
    assert torch.equal(results[0]["state"][::2], results[1]["state"][::2])
    assert not torch.equal(results[0]["state"][1], results[1]["state"][1]) or task.actions.discrete


def test_its_functions_take_any_leading_axes_and_leave_real_states_as_they_are(task):
    actions = random_actions(task, 2, 3)
    states = states_of(task, actions)[1:]
    for whole, single in zip(
        functions_of(task, states, actions), functions_of(task, states[1, 2], actions[1, 2]), strict=True
    ):
        assert_close(whole[1, 2], single)
    assert task.observe(states).shape == (2, 3, task.observation_size)
    assert task.position(states).shape == (2, 3, 2)
    assert task.describe(states).shape[-1] == len(task.descriptor_bounds or task.describe(states[0, 0]))
    assert_close(task.constrain(states), states)
    assert json.loads(json.dumps(task.layout())).keys() == task.layout().keys()
    assert not task.state_dict()


def test_it_reads_imagined_states_on_another_device_and_real_ones_on_the_cpu(task):
    """The meta device holds no values, so any sync with the host raises."""
    actions = random_actions(task, 2, 3)
    states = states_of(task, actions)[1:]
    task.to("meta")
    assert all(value.is_meta for value in functions_of(task, states.to("meta"), actions.to("meta")))
    if not task.tensorised:
        assert play(task, actions)["fitness"].isfinite().all()


@pytest.mark.parametrize("name", ["point_maze", "hopper"])
def test_delayed_rewards_agree_between_the_env_and_whole_episodes(name):
    task = task_of(name, reward_delay=7, episode_length=24)
    actions, env = random_actions(task, 24, 8), TaskEnv(task, 8)
    torch.manual_seed(0)
    plain = play(task_of(name, episode_length=24), actions)
    torch.manual_seed(0)
    episodes = play(task, actions)
    torch.manual_seed(0)
    data, rewards = env.reset(), []
    for action in actions:
        data = env.step(data.set("action", action))
        rewards.append(data["next", "reward"])
        data = env.step_mdp(data)
    assert_close(torch.cat(rewards, dim=1) * episodes["alive"], episodes["reward"])
    assert_close(episodes["fitness"], plain["fitness"])
    assert torch.equal(episodes["reward"].count_nonzero(1), (episodes["length"] + 6) // 7)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", REGISTERED)
def test_registered_envs_pass_gymnasiums_checker_and_equal_their_tasks(name):
    env, task = gymnasium.make(f"lit_qd.tasks:lit_qd/{name}-v0"), task_of(REGISTERED[name])
    stream = torch.get_rng_state()
    check_env(env.unwrapped, skip_render_check=True)
    assert torch.equal(torch.get_rng_state(), stream)

    actions = random_actions(task, task.episode_length, 1)
    episodes = play(task, actions)
    env.reset()
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        observation, reward, terminated, truncated, _ = env.step(actions[len(rewards), 0].numpy())
        rewards.append(reward)
    assert_close(torch.tensor(rewards), episodes["reward"][episodes["alive"]])
    assert_close(torch.tensor(observation), task.observe(episodes["state"][0, -1]))


def test_a_registered_envs_random_start_follows_its_seed():
    env = gymnasium.make("lit_qd/PointMaze-v0", random_start=True)
    first, again, other = (env.reset(seed=seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_its_functions_compile_as_one_graph(task):
    actions = random_actions(task, 1, 3)
    arguments = (task, states_of(task, actions)[1], actions[0])
    torch.compiler.reset()
    assert_close(torch.compile(functions_of, fullgraph=True, backend="eager")(*arguments), functions_of(*arguments))
