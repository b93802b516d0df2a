"""One seed gives one result, whatever an environment draws from."""

import random
from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch

from lit_qd.seeding import seed_all
from tests.tasks.envs import Dot
from tests.tasks.support import player, task_of

SOURCES = ("numpy", "python", "torch", "class space", "own space", "own generator", "module generator", "np_random")


def dot(workers=0, **kwargs):
    return task_of("gymnasium", id="tests.tasks.envs:Dot-v0", kwargs=kwargs, workers=workers)


def states(task, elsewhere, policies=3):
    """Of policies that run along x. Only torch's seed is the same each time."""
    play = player(task)
    weights = torch.zeros(policies, play.actor.mlp.parameter_count)
    weights[:, -2] = 9
    seed_all(elsewhere)
    torch.manual_seed(1)
    return play(weights).state[:, 0]


@pytest.mark.parametrize("moment", ["in_reset", "in_step"])
@pytest.mark.parametrize("source", SOURCES)
def test_an_episode_follows_its_own_seed_alone(source, moment):
    task = dot(**{moment: source})
    first = states(task, 1)
    assert task.noisy and not torch.equal(first[0], first[1])
    assert torch.equal(states(task, 2), first)
    assert torch.equal(states(dot(**{moment: source}), 3, policies=2), first[:2])


@pytest.mark.parametrize("source", ["numpy", "python", "torch", "own space", "np_random"])
def test_what_is_drawn_at_construction_is_the_same_in_every_copy(source):
    task = dot(in_build=source)
    first = states(task, 1)
    assert not task.noisy and first[0, 0, 1] != 0 and (first == first[0]).all()
    assert torch.equal(states(dot(in_build=source), 2), first)


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize("source", ["numpy", "class space"])
def test_a_draw_that_the_probe_never_met_is_seeded_too_and_in_workers(source):
    results = []
    for workers in (0, 2):
        with closing(dot(workers, in_build="numpy", in_step=source, beyond=0.85)) as task:
            assert not task.drawn_streams.at_all
            results += [states(task, workers), states(task, 7)]
    assert not torch.equal(results[0][0], results[0][1])
    assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("source", ["numpy", "python"])
def test_an_env_that_fixes_a_global_seed_gets_its_very_numbers(source):
    task, env = dot(in_step=source, fixed_seed=4), Dot(in_step=source, fixed_seed=4)
    env.reset()
    expected = [env.step(np.float32([1, 0]))[0].tolist() for _ in range(10)]
    assert not task.noisy
    torch.testing.assert_close(states(task, 1)[2, 1:, :2], torch.tensor(expected))


def test_a_wrappers_own_generator_is_seeded():
    def make():
        generator = np.random.default_rng(0)
        return gymnasium.wrappers.TransformReward(Dot(), lambda reward: reward + generator.normal())

    gymnasium.register("Jittery-v0", make, max_episode_steps=10)
    task = task_of("gymnasium", id="Jittery-v0")
    assert task.noisy and torch.equal(states(task, 1), states(task, 2))


@pytest.mark.parametrize("source", ["torch", "numpy", "own", "start", "hidden drift"])
def test_a_custom_tasks_noise_is_measured_and_seeded(source):
    task = task_of("custom", factory="tests.tasks.own_tasks.Gusty", kwargs={"source": source})
    assert task.noisy and task.noisy_steps == (source != "start")
    assert torch.equal(states(task, 1), states(task, 2))


@pytest.mark.parametrize("source", ["numpy", "python", "torch"])
def test_making_a_task_draws_nothing_from_the_callers_streams(source):
    def draws():
        return np.random.normal(), random.random(), float(torch.rand(()))

    seed_all(5)
    expected = draws(), draws()
    seed_all(5)
    first = draws()
    dot(in_build=source, in_reset=source, in_step=source)
    assert (first, draws()) == expected
