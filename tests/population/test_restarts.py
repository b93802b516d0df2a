import pytest
import torch

import lit_qd
from lit_qd.population.restarts import Restarts
from tests.helpers import METHODS, TINY, fit


def after(iterations, returns, places, horizon=1000):
    """`returns` is a function of the iteration. All start from 0."""
    restarts = Restarts(len(places), optimality=0.9)
    for time in range(iterations):
        now = torch.tensor(returns(time)).float() * (time > 0)
        restarts.advance(now, now, time, time / horizon)
    restarts.review(torch.tensor(places).float().view(-1, 1, 1, 1))
    return restarts


@pytest.mark.parametrize(
    ("returns", "places", "due"),
    [
        ([9, 9, 9, 1, 9], [0, 2, 4, 6, 8], [3]),
        ([9, 9, 9, 1, 9], [0, 0.3, 4, 8, 8], [1, 3]),
        # Member 2 is near only 1, which makes way itself.
        ([9, 9, 9, 9, 9], [0, 0.4, 0.8, 6, 0.1], [1, 4]),
        # All hold a way, so the junior of the nearest two looks further.
        ([9, 9, 9, 9, 9], [0, 2, 5, 6, 8], [3]),
    ],
)
def test_the_poor_and_the_junior_of_two_alike_start_again(returns, places, due):
    assert after(300, lambda _: returns, places).due.nonzero()[:, 0].tolist() == due


def test_nobody_starts_again_while_improving_or_too_late():
    assert after(300, lambda _: [9, 5], [0, 0]).due.any()
    assert not after(300, lambda time: [time, time / 2], [0, 0]).due.any()
    assert not after(950, lambda _: [9, 5], [0, 0]).due.any()


def test_a_push_lasts_longer_for_a_member_that_improves_under_it():
    stuck, improving = (after(120, returns, [0, 1]).push[1] for returns in (lambda _: [0, 0], lambda t: [0, t]))
    assert stuck == 0 < improving < 1


def test_a_new_try_draws_its_push_and_a_good_lead_eases_it():
    restarts = after(300, lambda _: [9, 1, 1], [0, 2, 4])
    assert restarts.begin(torch.Generator()).tolist() == [False, True, True]
    first = restarts.push.clone()
    restarts.ease(1, 0.75)
    assert first[0] == 0 and first[1] != first[2]
    assert restarts.push.tolist() == pytest.approx((first / torch.tensor([1, 4, 1])).tolist())


@pytest.mark.parametrize("method", METHODS)
def test_a_member_starts_again_with_a_new_critic_and_no_episodes_of_its_own(method):
    module = fit(*TINY[f"{method}_td3"], "algorithm.restarts=true", "budget.iterations=6")
    learner, module.restarts.due = module.learner, torch.tensor([False, True, False, False, False])
    before = learner.weights.clone(), learner.critics.clone(), learner.target_critics.clone()
    module.propose()
    for old, new in zip(before, (learner.weights, learner.critics, learner.target_critics), strict=True):
        assert (old != new).flatten(1).any(1).tolist() == [False, True, False, False, False]
    assert learner.following().tolist() == [True, False, True, True, True]
    owned = int((module.replay.stored.member == 1).sum())
    assert 1 <= owned <= 4 if method == "ddm" else owned == 0


def test_baselines_have_restarts_and_the_control_has_none():
    chosen = {name: lit_qd.configure("ddm_ppo_point_walls", f"algorithm={name}").algorithm for name in METHODS}
    assert [name for name, settings in chosen.items() if not settings.restarts] == ["independent"]
