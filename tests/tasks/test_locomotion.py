import gymnasium
import mujoco
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.tasks.support import play, random_actions, states_of, task_of

TWINS = {
    "half_cheetah": "HalfCheetah-v5",
    "ant": "Ant-v5",
    "humanoid": "Humanoid-v5",
    "hopper": "Hopper-v5",
    "walker2d": "Walker2d-v5",
}


@pytest.mark.parametrize("name", TWINS)
def test_whole_episodes_equal_gymnasium(name):
    task, env = task_of(name), gymnasium.make(TWINS[name])
    assert task.episode_length == env.spec.max_episode_steps
    assert task.actions.high[0] == env.action_space.high[0]
    count = 1 if name == "half_cheetah" else 3
    starts = [(env.reset(seed=row), env.unwrapped.state_vector())[1] for row in range(count)]
    actions = random_actions(task, task.episode_length, count)
    actions[:, 0] *= 0.3  # Gentle enough for the ant to last to its time limit.
    ours = play(task, actions, task.start_from(*np.split(np.stack(starts), [task.nq], axis=1)))

    for row in range(count):
        observations, rewards = [env.reset(seed=row)[0]], []
        for action in actions[:, row].numpy() * task.action_limit:
            observation, reward, terminated, truncated, _ = env.step(action)
            observations.append(observation)
            rewards.append(reward)
            if terminated or truncated:
                break
        steps = len(rewards)
        assert (ours["length"][row], ours["terminated"][row]) == (steps, terminated)
        expected = torch.from_numpy(np.stack(observations)).float()
        assert torch.equal(task.observe(ours["state"][row, : steps + 1]), expected)
        assert_close(ours["reward"][row, :steps], torch.tensor(rewards).float(), atol=5e-6, rtol=0)


@pytest.mark.parametrize("name", TWINS)
def test_starts_are_spread_as_in_gymnasium(name):
    task, env = task_of(name), gymnasium.make(TWINS[name])
    theirs = torch.tensor(np.stack([(env.reset(seed=seed), env.unwrapped.state_vector())[1] for seed in range(400)]))
    ours = task.reset(400)[:, : task.nq + task.nv].double()
    assert_close(ours.std(0), theirs.std(0), rtol=0.25, atol=0)
    assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.3 * theirs.std(0)).all()


@pytest.mark.parametrize("name", ["ant", "humanoid", "ant_trap"])
def test_an_episode_depends_on_the_seed_alone(name, two_threads):
    """Neither earlier episodes nor the number of threads leave a trace."""
    used = task_of(name)
    states_of(used, random_actions(used, 15, 7, seed=1))
    torch.set_num_threads(1)
    results = []
    for task in (used, task_of(name)):
        torch.manual_seed(3)
        results.append(states_of(task, random_actions(task, 15, 4)))
    assert torch.equal(*results)


def test_finished_episodes_are_not_stepped():
    task = task_of("hopper")
    episodes = play(task, random_actions(task, 100, 4))
    assert episodes["length"].max() < 100
    assert_close(torch.tensor(task.batch.time[:4] / task.step_seconds), episodes["length"].double())


@pytest.mark.parametrize("fault", ["action", "instability"])
def test_a_failure_makes_one_row_nan_and_leaves_no_log(fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = mujoco.MjLogConfig.get()
    config.logto_file = True
    config.set()
    task = task_of("half_cheetah")
    actions = random_actions(task, 5, 3)
    torch.manual_seed(0)
    clean = states_of(task, actions)

    torch.manual_seed(0)
    start = task.reset(3)
    if fault == "action":
        actions[0, 1, 2] = torch.nan
    else:
        task.batch.qvel[1, 4] = 1e9
    states = states_of(task, actions, start)
    assert states[1:, 1].isnan().all() and task.ended(states[1, 1])
    assert torch.equal(states[:, ::2], clean[:, ::2])
    assert not list(tmp_path.iterdir())
    assert states_of(task, random_actions(task, 2, 3)).isfinite().all()


def test_a_mujoco_error_makes_only_its_rows_nan(monkeypatch):
    from lit_qd.tasks.builtin.locomotion import Humanoid

    edit = Humanoid._edit
    monkeypatch.setattr(Humanoid, "_edit", lambda self, spec: (edit(self, spec), setattr(spec, "memory", 40_000)))
    task = task_of("humanoid")
    start = task.reset(2)
    task.batch.qpos[1, 2] = 0  # In the floor: more contacts than the memory holds.
    state = task.transition(start, torch.zeros(2, task.actions.size))
    assert state[0].isfinite().all() and state[1].isnan().all()


@pytest.mark.parametrize("name", ["half_cheetah", "ant"])
def test_two_mode_pays_speed_and_scores_each_direction(name):
    plain, both = task_of(name), task_of(f"{name}_two_mode")
    episodes = play(plain, random_actions(plain, 30, 4))
    state, action, alive = (episodes[key][None] for key in ("state", "action", "alive"))
    velocity = state[:, :, 1:, -1] * alive
    assert (velocity < 0).any() and (velocity > 0).any()
    reward = both.reward(state[:, :, :-1], action, state[:, :, 1:]) * alive
    assert_close(reward, episodes["reward"] + velocity.abs() - velocity)
    scores = both.member_scores(state, action, alive)
    assert_close(scores["return_forward"][0], episodes["fitness"])
    assert_close(scores["return_backward"], episodes["fitness"] - 2 * velocity.sum(-1))
    assert plain.member_scores(state, action, alive) == {}


@pytest.mark.parametrize("name", TWINS)
def test_the_feet_descriptor_is_each_foots_share_of_steps_on_the_floor(name):
    task, env = task_of(name), gymnasium.make(TWINS[name]).unwrapped
    env.reset(seed=0)
    model, data, actions = env.model, env.data, random_actions(task, 60, 1)
    episodes = play(task, actions, task.start_from(data.qpos[None], data.qvel[None]))
    touching = []
    for action in actions[: episodes["length"], 0].numpy():
        data.ctrl = action * task.action_limit
        mujoco.mj_step(model, data, task.substeps - 1)
        mujoco.mj_forward(model, data)
        pairs = [{model.geom(geom).name for geom in pair} for pair in data.contact.geom]
        touching.append([{foot, "floor"} in pairs for foot in task.feet])
        mujoco.mj_step(model, data)
    assert 0 < np.mean(touching) < 1
    assert_close(episodes["descriptor"][0], torch.tensor(touching).float().mean(0))


@pytest.mark.parametrize(("name", "axes"), [("ant", 2), ("hopper", 1)])
def test_the_position_descriptor_is_the_last_position(name, axes):
    task = task_of(name, descriptor="position", reach=7)
    episodes = play(task, random_actions(task, 60, 3))
    assert task.descriptor_bounds == ((-7, 7),) * axes
    assert_close(episodes["descriptor"], torch.tensor(task.batch.qpos[:3, :axes]).float())
