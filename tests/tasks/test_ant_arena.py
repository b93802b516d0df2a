import numpy as np
import pytest
import torch
from torch.testing import assert_close

from tests.tasks.support import play, random_actions, states_of, task_of


def placed(task, *places, height=0.55, velocity=(0, 0, 0)):
    qpos, qvel = np.tile(task.start_qpos, (len(places), 1)), np.zeros((len(places), task.nv))
    qpos[:, :2], qpos[:, 2], qvel[:, :3] = places, height, velocity
    return task.start_from(qpos, qvel)


def test_the_body_is_frozen():
    """Scores compare only on one body."""
    task = task_of("ant_trap")
    assert task.step_seconds == pytest.approx(0.05) and task.substeps == 2
    assert task.model.body_mass[1:] == pytest.approx([10.157] + [1] * 8, abs=1e-3)
    assert (task.model.body_inertia[2:] == 1).all()
    assert (task.model.actuator_gear[:, 0] == 250).all()
    assert task.model.dof_damping.tolist() == [0] * 6 + [20] * 8


def test_the_observation_is_the_scaled_position_and_the_rest_of_the_state():
    task = task_of("ant_trap")
    state = placed(task, (0, -8), (22.5, 8), velocity=(1, 2, 3))
    observation = task.observe(state)
    assert observation.shape == (2, 29)
    assert_close(observation[:, :2], torch.tensor([[-1, -1], [0.5, 1]]))
    assert_close(observation[:, 2:], torch.tensor(np.hstack([task.batch.qpos[:, 2:], task.batch.qvel])).float())


def test_the_trap_pays_velocity_and_survival_less_effort():
    task = task_of("ant_trap")
    episodes = play(task, random_actions(task, 40, 4))
    effort = 0.5 * episodes["action"].square().sum((1, 2))
    expected = episodes["descriptor"][:, 0] / 0.05 + episodes["length"] - effort
    assert_close(episodes["fitness"], expected, atol=1e-3, rtol=0)


def test_only_the_trap_ends_early():
    trap, maze, still = task_of("ant_trap"), task_of("ant_maze"), torch.zeros(5, 1, 8)
    assert play(trap, still, placed(trap, (0, 0), height=1.5))["length"] == 1
    episodes = play(maze, still, placed(maze, (32, 4), height=1.5))
    assert episodes["length"] == 5
    assert float(episodes["fitness"]) == pytest.approx(-25, abs=0.01)


@pytest.mark.parametrize("random_start", [False, True])
def test_starts_differ_only_when_asked(random_start):
    task = task_of("ant_maze", random_start=random_start)
    assert task.noisy == (not torch.equal(*task.reset(2))) == random_start


@pytest.mark.parametrize("name", ["ant_trap", "ant_maze"])
def test_an_ant_thrown_at_any_wall_stays_on_its_side(name):
    """At twice its running speed, and higher than it jumps."""
    task = task_of(name)
    for start, end in np.array(task.settings.walls):
        spot, normal = 0.7 * start + 0.3 * end, (end - start)[::-1] / np.linalg.norm(end - start)
        for side in (normal, -normal):
            state = placed(task, spot + 1.6 * side, velocity=(*(-6 * side), 1 if name == "ant_trap" else 6))
            path = states_of(task, random_actions(task, 20, 1), state)[:, 0, :2].numpy()
            assert 0.5 < ((path - spot) @ side).min() < 1.5


def test_walls_are_data_and_may_slant():
    thrown = {}
    for walls in ((), (((1, -2), (5, 2)),)):
        task = task_of("ant_maze", walls=walls)
        state = placed(task, (1, 0), height=1.5, velocity=(6, 0, 0))
        x, y = states_of(task, torch.zeros(20, 1, 8), state)[-1, 0, :2]
        thrown[len(walls)] = bool(x - y > 3)
    assert thrown == {0: True, 1: False}
