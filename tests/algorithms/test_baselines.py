import pytest
import torch
from torch.testing import assert_close

from lit_qd.algorithms.es import centred_ranks
from lit_qd.runs.folder import RunFolder
from tests.helpers import TINY, fit, module_for

MAZE = (
    "task=point_maze",
    "task.episode_length=25",
    "algorithm.batch_size=32",
    "algorithm.hidden=[16]",
    "algorithm.learning_rate=0.03",
)


def test_centred_ranks():
    assert_close(centred_ranks(torch.tensor([5, torch.nan, 1, 5, 9])), torch.tensor([0.125, -0.5, -0.25, 0.125, 0.5]))


@pytest.mark.learning
def test_es_climbs_with_mirrored_samples():
    module = fit("algorithm=es", *MAZE, "task.walls=[]", "budget.iterations=40")
    assert module.metrics["sample_return_mean"] > -16  # standing still scores -43
    samples = module.propose().weights
    assert_close(samples[:16] + samples[16:], 2 * module.agents[0].detach().expand(16, -1))


@pytest.mark.learning
def test_nsra_es_turns_to_novelty_when_stuck_and_covers_more_than_es(tmp_path):
    common = (*MAZE, "algorithm.sigma=0.05", "algorithm.learning_rate=0.01", "budget.iterations=150")
    adaptive = fit("algorithm=nsra_es", *common, "algorithm.patience=3", "algorithm.weight_step=0.2", out=tmp_path)
    weights = [row["reward_weight"] for row in RunFolder(tmp_path).metrics()]
    assert weights[0] == 1 > 0.5 > min(weights)
    assert adaptive.metrics["coverage"] > 1.2 * fit("algorithm=es", *common).metrics["coverage"]


def test_nsra_es_weight_rule():
    module, weights = module_for(*TINY["nsra_es"], "algorithm.patience=2"), []
    for fitness in (1, 0, 0, 0, 0, 0, 0, 2):
        module.adapt(fitness)
        weights.append(module.reward_weight)
    assert weights == pytest.approx([1, 1, 1, 0.95, 0.95, 0.95, 0.9, 0.95])


def test_novelty_es_pays_for_its_agents_own_episodes():
    assert fit(*TINY["ns_es"], "budget.iterations=3").metrics["evaluations"] == 5 + 3 * (16 + 1)


@pytest.mark.learning
def test_diayns_skills_end_further_apart_than_with_its_reward_off():
    def spread(scale):
        module = fit(
            *TINY["diayn"],
            *(
                "task=point_maze",
                "task.walls=[]",
                "task.episode_length=10",
                "learner.hidden=[32,32]",
                "algorithm.members=3",
            ),
            *(
                "learner.updates_per_step=0.6",
                "learner.learning_rate=3e-3",
                "learner.initial_alpha=0.1",
                "learner.tau=0.05",
            ),
            *("learner.discount=0.9", f"algorithm.skill_reward_scale={scale}", "budget.iterations=15"),
        )
        return torch.pdist(module.evaluation["descriptor"]).mean()

    assert spread(1) > max(0.5, 3 * spread(0))


def test_a_skills_policy_acts_as_the_agent_does_with_that_skill():
    module = module_for(*TINY["diayn"])
    observation, skills = torch.randn(5, 1, 3), torch.eye(5).unsqueeze(1)
    expected = module.learner.act(torch.cat([observation, skills], dim=-1).transpose(0, 1)).transpose(0, 1)
    assert_close(module.play_greedy.actor.smooth(module.member_weights(), observation), expected)


def test_smerl_pays_its_bonus_only_within_the_margin():
    module = module_for(*TINY["smerl"], "algorithm.target=-66")
    reward = module.reward(torch.full((4,), -1.0), torch.full((4,), 0.25), torch.tensor([-200, -72.7, -72.5, -50]))
    assert reward.tolist() == [-1, -1, -0.5, -0.5]


@pytest.mark.parametrize("name", TINY)
def test_every_algorithm_fills_an_archive(name):
    metrics = fit(*TINY[name], "budget.iterations=2").metrics
    assert metrics["coverage"] > 0
    assert {"iteration", "evaluations", "env_steps", "seconds", "qd_score", "max_fitness"} <= metrics.keys()
