"""The parts that DDM once had to itself, on the other methods."""

import pytest
import torch
from torch.testing import assert_close

import lit_qd
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.rollout import Rollout
from lit_qd.learners.base import Bonus
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.population.memory import MeanStepMemory
from lit_qd.population.schedule import Schedule
from lit_qd.settings.population import MemorySettings, ScheduleSettings
from lit_qd.settings.tasks import PointMazeSettings
from lit_qd.tasks import make_task
from tests.helpers import METHODS, TINY, fit

BASELINES = [method for method in METHODS if method != "ddm"]
STRENGTH = {
    "dvd": "algorithm.weights=[{}]",
    "p3s": "algorithm.initial_weight={}",
    "qd_rl": "algorithm.novelty_weight={}",
}


def test_the_schedule_falls_over_each_period_spares_the_best_and_ends():
    schedule, weights = Schedule(ScheduleSettings(beta_period=4, beta_until=0.6, spare_best=True)), []
    for iteration in range(8):
        schedule.update(iteration, iteration / 10, good=torch.tensor([False, True]))
        weights.append(schedule(2.0).tolist())
    assert weights == [[2, 0], [1.5, 0], [1, 0], [0.5, 0], [2, 0], [1.5, 0], [0, 0], [0, 0]]


@pytest.mark.parametrize("method", STRENGTH)
def test_a_schedule_that_has_ended_switches_a_baseline_off(method):
    def weights(strength, *more):
        return fit(
            *TINY[f"{method}_ppo"], STRENGTH[method].format(strength), *more, "budget.iterations=4"
        ).learner.weights

    assert torch.equal(weights(0.5, "algorithm.beta_until=0"), weights(0))
    assert not torch.equal(weights(0.5), weights(0))


@pytest.mark.parametrize("method", BASELINES)
def test_baselines_restart_members_that_add_nothing(method):
    module = fit(*TINY[f"{method}_td3"], "algorithm.restart_period=4", "budget.iterations=4", "horizon.iterations=10")
    assert not torch.equal(module.learner.weights, module.restarts.first)
    module.propose()
    assert torch.equal(module.learner.weights, module.restarts.first)


def test_the_memory_pays_for_going_where_members_have_not_been():
    task = make_task(PointMazeSettings(walls=(), episode_length=8))
    actor = Actor(StackedMLP((2, 2)))
    replay, memory = EpisodeReplay(task, 100, 2), MeanStepMemory(task, MemorySettings(memory_every=1))

    def play(*directions):
        actions = torch.tensor(directions).view(1, 2, 1, 2).expand(8, -1, -1, -1)
        replay.add(episodes := Rollout(task, actor)(torch.zeros(2, actor.mlp.parameter_count), 1, actions))
        return episodes

    memory.remember(play([1.0, 0.0], [0.0, 1.0]), replay, iteration=0)
    play([1.0, 0.1], [-1.0, 0.0])
    own = Bonus(replay.newest(2), torch.tensor([[4.0, 0.0]] * 2), torch.tensor([0.0, 0.5]))
    bonus = memory.added_to(own, replay, weight=torch.tensor([0.2, 0.2]))
    assert_close(bonus.weight, torch.tensor([0.2, 0.6]))
    assert_close(bonus.weight.unsqueeze(1) * bonus.value, torch.tensor([[-0.2, 0.2], [0.4 * 4 - 0.2, 0.2]]))


@pytest.mark.parametrize("name", ["independent_ppo", "dvd_td3", "p3s_dqn", "qd_rl_td3"])
def test_the_memory_reaches_each_baselines_learner(name):
    on, off = (fit(*TINY[name], f"algorithm.memory_weight={weight}", "budget.iterations=3") for weight in (1, 1e-30))
    assert not torch.allclose(on.learner.weights, off.learner.weights)


def test_a_baseline_on_ddms_preset_has_only_the_parts_that_it_is_given():
    control = lit_qd.configure("ddm_ppo_point_walls", "algorithm=independent").algorithm
    assert (control.restart_period, control.memory_weight, control.beta_period) == (None, 0, None)
    assert (
        lit_qd.configure("ddm_ppo_point_walls", "algorithm=dvd", "algorithm.restart_period=9").algorithm.restart_period
        == 9
    )
