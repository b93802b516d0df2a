"""Each method on each learner, against the same run with its mechanism switched off."""

import pytest
import torch
from torch.testing import assert_close

from lit_qd.algorithms.dvd import kernel_determinant
from lit_qd.algorithms.p3s import adapted_weight
from lit_qd.algorithms.population import held_routes
from lit_qd.algorithms.qd_rl import pareto_fronts
from tests.helpers import TINY, fit, module_for, train

every_learner = pytest.mark.parametrize("learner", ["td3", "ppo", "dqn"])
ROOMY = {
    "td3": (
        "learner.episodes=4",
        "learner.updates_per_step=0.2",
        "learner.tau=0.1",
        "learner.noise=0.5",
        "learner.reward_scale=0.1",
    ),
    "ppo": ("learner.episodes=12", "learner.batch_size=120"),
    "dqn": (
        "learner.episodes=6",
        "learner.tau=0.1",
        "learner.updates_per_step=0.3",
        "task.episode_length=10",
        # With a goal out of reach, the control's members would wander apart as well.
        "task.map=[FFFFF,FFFFF,FFSGF,FFFFF,FFFFF]",
    ),
}


def member_module(method, learner, *overrides, iterations=20):
    common = (
        "algorithm.members=4",
        "learner.learning_rate=3e-3",
        f"budget.iterations={iterations}",
        "algorithm.restarts=false",
    )
    return module_for(*TINY[f"{method}_{learner}"], *common, *ROOMY[learner], *overrides)


def over_seeds(measure, *arguments, **options):
    return sum(measure(train(member_module(*arguments, f"seed={seed}", **options))) for seed in range(3)) / 3


@every_learner
@pytest.mark.learning
def test_ddm_spreads_the_members(learner):
    def log_det(beta):
        return over_seeds(lambda module: module.metrics["log_det_s"], "ddm", learner, f"algorithm.beta={beta}")

    assert log_det(0.9) > log_det(0) + 0.25


@every_learner
@pytest.mark.learning
def test_dvd_raises_its_kernels_determinant(learner):
    on, off = (
        train(member_module("dvd", learner, f"algorithm.weights=[{weight}]", iterations=6)) for weight in (0.99, 0)
    )
    assert on.determinant() > off.determinant() + 0.01


def test_dvds_determinant_sees_a_clone():
    actions = torch.randn(4, 20, 2)
    assert kernel_determinant(actions[[0, 0, 2, 3]]) < 0.03 < 0.8 < kernel_determinant(actions)


def test_dvds_bandit_counts_every_outcome_and_slowly_forgets():
    module = fit(*TINY["dvd_ppo"], "budget.iterations=12")
    assert sum(map(sum, module.record)) == pytest.approx(4 + sum(0.98**age for age in range(11)))
    assert all(sum(arm) > 2 for arm in module.record)


@every_learner
@pytest.mark.learning
def test_p3s_draws_the_members_together(learner):
    def distance_from_the_best(weight, seed):
        overrides = ("algorithm.min_distance=1e-6", "algorithm.period=1e6", f"algorithm.initial_weight={weight}")
        module = member_module("p3s", learner, *overrides, f"seed={seed}", iterations=20)
        module.learner.adopt(module.learner.weights.detach() + 0.2 * torch.randn_like(module.learner.weights))
        observation = train(module).learner.inputs(module.replay.sample(module.members, 200).state)
        assert module.pull[module.best] == 0
        return module.learner.divergence(observation, module.leader)[module.followers].mean()

    on, off = (sum(distance_from_the_best(weight, seed) for seed in range(2)) for weight in (100, 0))
    assert 0 < on < 0.5 * off


def test_p3s_weight_rule():
    assert [adapted_weight(1, spread, 0.1, 0.05) for spread in (0.31, 0.2, 0.13)] == [2, 1, 0.5]
    assert adapted_weight(1, 0.06, 0.0, 0.05) == 1
    assert (adapted_weight(1024, 9, 0, 0.05), adapted_weight(1 / 1024, 0, 0, 0.05)) == (1024, 1 / 1024)


@every_learner
@pytest.mark.learning
def test_qd_rl_reaches_more_varied_outcomes(learner):
    def spread(weight):
        return over_seeds(
            lambda module: torch.pdist(module.outcomes).mean(),
            "qd_rl",
            learner,
            f"algorithm.novelty_weight={weight}",
            iterations=30,
        )

    assert spread(1) > 1.05 * spread(0)


def test_qd_rl_restarts_members_from_the_best_fronts():
    module = fit(*TINY["qd_rl_td3"], "algorithm.period=2", "algorithm.archive_size=8", "budget.iterations=4")
    assert len(module.actors) == 8
    module.propose()
    assert_close(module.learner.weights[0].detach(), module.actors[module.returns.argmax()])
    assert (module.learner.weights.unsqueeze(1) == module.actors).all(-1).any(-1).all()


def test_pareto_fronts():
    points = torch.tensor([[3, 1], [1, 3], [2, 2], [1, 1], [2, 1], [0, 0], [3, 1]])
    assert pareto_fronts(points).tolist() == [0, 0, 0, 2, 1, 3, 0]


def test_a_held_route_is_kept_for_80_percent_of_the_last_25_evaluations():
    history = [["a", "a", "b" if n < 20 else "", "c" if n < 19 else "d", ""] for n in range(25)]
    assert held_routes(history) == 2
    assert held_routes(history[:10]) == 0
