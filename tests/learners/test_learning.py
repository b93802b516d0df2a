import pytest
import torch

import lit_qd
from lit_qd.errors import RunError
from tests.helpers import TINY, fit, module_for, train
from tests.toy_tasks import BlindCorridor


@pytest.mark.parametrize(("limit", "ending", "value"), [(5, 99, 5.0), (5, 1, 1.0), (1, 1, 1.0)])
@pytest.mark.learning
def test_a_time_limit_has_a_future_and_an_ending_has_none(limit, ending, value):
    """Reward 1 and discount 0.8."""
    module = fit(
        *TINY["independent_td3"],
        *("algorithm.members=1", "learner.discount=0.8", "learner.tau=0.3", "learner.learning_rate=0.02"),
        *("learner.random_steps=0", f"learner.updates_per_step={30 / min(limit, ending)}", "budget.iterations=6"),
        task=BlindCorridor(limit, [ending]),
    )
    observation = torch.zeros(1, 1, 2)
    assert module.learner.value(observation, module.learner.act(observation)).item() == pytest.approx(value, abs=0.2)


OPEN_FIELD = ("task=point_maze", "task.walls=[]", "task.episode_length=20", "learner.discount=0.9")
FAST = ("learner.learning_rate=3e-3", "learner.updates_per_step=1", "learner.tau=0.05", "budget.iterations=20")


@pytest.mark.parametrize(
    ("name", "overrides", "good"),
    [
        ("td3", (*OPEN_FIELD, *FAST, "standardise_observations=false", "budget.iterations=35"), -18),
        # With a fixed start, the first episodes give a poor centre and scale, and learning is slower.
        ("td3", (*OPEN_FIELD, *FAST), -28),
        (
            "sac",
            (*OPEN_FIELD, *FAST, "learner.initial_alpha=0.05", "learner.hidden=[32,32]", "budget.iterations=70"),
            -18,
        ),
        ("ppo", (*OPEN_FIELD, "learner.episodes=8", "learner.learning_rate=3e-3", "budget.iterations=25"), -18),
        (
            "ppo",
            (
                *OPEN_FIELD,
                *("learner.episodes=16", "learner.learning_rate=3e-3", "learner.rank_temperature=1"),
                "budget.iterations=25",
            ),
            -18,
        ),
        (
            "dqn",
            (
                "learner.episodes=16",
                "learner.buffer_size=10_000",
                "learner.learning_rate=3e-3",
                "learner.updates_per_step=0.2",
                "learner.tau=0.1",
                "learner.epsilon_share=0.6",
                "budget.iterations=45",
            ),
            0.9,
        ),
    ],
)
@pytest.mark.learning
def test_every_member_learns(name, overrides, good):
    """Standing still in the open field scores -34.5, and the best possible is about -13."""
    module = fit(*TINY[f"independent_{name}"], "algorithm.members=3", *overrides)
    assert module.evaluation["fitness"].min() > good


def poison(module, iterations):
    """Member 1's weights turn to NaN in the middle of these iterations' learning."""
    learn = module.learner.learn

    def poisoned(*arguments):
        if module.counters.iteration in iterations:
            module.learner.weights.data[1] = torch.nan
        return learn(*arguments)

    module.learner.learn = poisoned
    return module


@pytest.mark.parametrize("name", ["ddm_td3", "ddm_ppo", "dvd_td3", "p3s_dqn", "qd_rl_ppo"])
def test_a_diverged_member_is_reported_and_poisons_nothing(name, tmp_path):
    module = poison(module_for(*TINY[name], "budget.iterations=4", out=tmp_path), {1, 3})
    with pytest.warns(UserWarning, match=r"Members \[1\] diverged"):
        train(module)
    assert module.metrics["divergences"] == 2
    assert module.replay.rows.isfinite().all()
    assert lit_qd.load(tmp_path).weights.isfinite().all()


@pytest.mark.filterwarnings("ignore:Members")
def test_a_member_that_keeps_diverging_ends_the_run():
    with pytest.raises(RunError, match="learning_rate"):
        train(poison(module_for(*TINY["independent_ppo"], "budget.iterations=20"), range(20)))
