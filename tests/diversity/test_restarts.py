import pytest
import torch

from tests.helpers import TINY, fit, module_for


@pytest.fixture
def trained():
    """Five members that have left their first weights. Member 3 was never good, and 0 has been for longest."""
    module = module_for(*TINY["ddm_ppo"], "algorithm.restart_period=10", "algorithm.min_separation=1")
    module.learner.adopt(module.learner.weights.detach() + 1)
    for iteration in range(10):
        module.restarts.note(torch.tensor([True, iteration > 0, iteration > 1, False, iteration > 2]))
    return module.restarts, module.learner


def at_the_start(restarts, learner):
    return (learner.weights == restarts.first).all(1).tolist()


@pytest.mark.parametrize(
    ("rows", "restarted"),
    [
        ([0, 2, 4, 6, 8], [False, False, False, True, False]),
        ([0, 0.5, 4, 8, 8], [False, True, False, True, False]),
        # Member 2 is near only 1, which makes way itself.
        ([0, 0.7, 1.4, 6, 0.1], [False, True, False, True, True]),
    ],
)
def test_the_useless_and_the_junior_of_two_alike_start_again(trained, rows, restarted):
    restarts, learner = trained
    restarts.restart(learner, torch.tensor(rows).float().unsqueeze(1))
    assert at_the_start(restarts, learner) == restarted


def test_a_try_that_fails_gives_the_good_policy_back(trained):
    restarts, learner = trained
    before = learner.weights.detach().clone()
    restarts.restart(learner, torch.zeros(5, 1))
    for _ in range(10):
        restarts.note(torch.tensor([True, True, False, False, False]))
    restarts.finish(learner)
    assert at_the_start(restarts, learner) == [False, True, False, True, False]
    assert torch.equal(learner.weights[[0, 2, 4]], before[[0, 2, 4]])


def test_restarts_follow_the_period_and_stop_in_time():
    def moved(*overrides):
        module = fit(*TINY["ddm_ppo"], "budget.iterations=4", "horizon.iterations=10", *overrides)
        module.propose()
        return not any(at_the_start(module.restarts, module.learner))

    assert not moved("algorithm.restart_period=4")
    assert moved("algorithm.restart_period=5")
    assert moved("algorithm.restart_period=4", "algorithm.restart_until=0.4")
