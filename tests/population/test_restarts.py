import pytest
import torch

from lit_qd.population.restarts import Restarts, widest_gaps
from lit_qd.settings.population import RestartSettings
from tests.helpers import TINY, fit

FIRST, TRAINED, LATER = torch.zeros(5, 1), torch.ones(5, 1), torch.full((5, 1), 2.0)


@pytest.fixture
def restarts():
    """Member 3 was never good, and 0 has been for longest."""
    restarts = Restarts(FIRST, RestartSettings(min_separation=1))
    for iteration in range(10):
        restarts.record(torch.tensor([True, iteration > 0, iteration > 1, False, iteration > 2]))
    return restarts


@pytest.mark.parametrize(
    ("places", "restarted"),
    [
        ([0, 2, 4, 6, 8], [False, False, False, True, False]),
        ([0, 0.5, 4, 8, 8], [False, True, False, True, False]),
        # Member 2 is near only 1, which makes way itself.
        ([0, 0.7, 1.4, 6, 0.1], [False, True, False, True, True]),
    ],
)
def test_the_useless_and_the_junior_of_two_alike_start_again(restarts, places, restarted):
    weights = restarts.restart(TRAINED, torch.tensor(places).float().view(5, 1, 1), torch.Generator())
    assert (weights == FIRST).flatten().tolist() == restarted
    assert (restarts.beta_share < 1).tolist() == restarted


def test_paths_are_as_far_apart_as_either_strays_whatever_their_pace():
    straight = [[0, 0], [1, 0], [2, 0], [3, 0], [3, 0]]
    late = [[0, 0], [0, 0], [1, 0], [2, 0], [3, 0]]
    detour = [[0, 0], [1, 0], [2, 4], [2, 0], [3, 0]]
    gaps = widest_gaps(torch.tensor([straight, late, detour]).float())
    assert gaps.tolist() == [[0, 0, 4], [0, 0, 4], [4, 4, 0]]


def test_a_try_that_fails_gives_the_good_policy_back(restarts):
    restarts.restart(TRAINED, torch.zeros(5, 1, 2), torch.Generator())
    for _ in range(10):
        restarts.record(torch.tensor([True, True, False, False, False]))
    assert restarts.finish(LATER).flatten().tolist() == [2, 2, 1, 2, 1]
    assert torch.equal(restarts.finish(LATER), LATER)


def test_restarts_follow_the_period_and_stop_in_time():
    def moved(*overrides):
        module = fit(*TINY["ddm_ppo"], "budget.iterations=4", "horizon.iterations=10", *overrides)
        module.propose()
        return bool((module.learner.weights != module.restarts.first).any(1).all())

    assert not moved("algorithm.restart_period=4")
    assert moved("algorithm.restart_period=5")
    assert moved("algorithm.restart_period=4", "algorithm.restart_until=0.4")


def test_a_new_try_trains_with_its_own_beta():
    module = fit(*TINY["ddm_ppo"], "budget.iterations=3", "horizon.iterations=10", "algorithm.restart_period=2")
    beta = module.schedule(module.settings.beta)
    assert module.metrics["beta"] == pytest.approx(float(beta.mean()))
    assert (beta < module.settings.beta).all()
    assert len(beta.unique()) == module.members
