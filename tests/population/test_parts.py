"""The parts that DDM once had to itself, on the other methods."""

import pytest
import torch

import lit_qd
from lit_qd.population.schedule import Schedule
from lit_qd.settings.population import ScheduleSettings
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


@pytest.mark.parametrize("method", ["independent", "qd_rl"])
def test_the_memory_leads_members_to_new_places(method):
    def coverage(weight):
        field = ("task=point_maze", "task.walls=[]", "task.episode_length=10", "archive.shape=[20,20]")
        learner = ("learner=ppo", "learner.hidden=[16]", "learner.learning_rate=1e-2", "learner.episodes=12")
        memory = (f"algorithm.memory_weight={weight}", "algorithm.memory_every=1")
        own = ["algorithm.novelty_weight=0.1"] * (method == "qd_rl")
        return fit(f"algorithm={method}", *field, *learner, *memory, *own, "budget.iterations=30").metrics["coverage"]

    assert coverage(5) > 1.3 * coverage(0)


def test_a_baseline_on_ddms_preset_has_only_the_parts_that_it_is_given():
    control = lit_qd.configure("ddm_ppo_point_walls", "algorithm=independent").algorithm
    assert (control.restart_period, control.memory_weight, control.beta_period) == (None, 0, None)
    assert (
        lit_qd.configure("ddm_ppo_point_walls", "algorithm=dvd", "algorithm.restart_period=9").algorithm.restart_period
        == 9
    )
