"""What a saved policy says of itself, against what it does."""

import json
import warnings

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lit_qd
from lit_qd.cli.main import main
from lit_qd.qd.labelling import shared_out
from lit_qd.runs.folder import RunFolder
from tests.algorithms.envs import WALK, true_return
from tests.helpers import TINY, fit, module_for, train
from tests.training.support import PLAIN

SEARCH = ("algorithm=map_elites", "algorithm.hidden=[8]", "algorithm.batch_size=64", "algorithm.iso_sigma=0.3", *WALK)
PPO = ("algorithm=independent", "learner=ppo", "learner.hidden=[8]", "learner.episodes=2", *WALK)


@pytest.fixture(scope="module")
def gamblers(tmp_path_factory):
    """Steps in the upper half of the field risk a fine, and the archive keeps the episodes that escaped it."""
    run = tmp_path_factory.mktemp("gamblers")
    lucky = ("task.kwargs={fine: 8, chance: 0.15}", "archive.replay_share=0")
    module = fit(*SEARCH, *PLAIN, *lucky, "budget.iterations=40", out=run)
    policies = lit_qd.load(run)
    return module, policies, torch.tensor([true_return(policy, fine=8, chance=0.15) for policy in policies]), run


def test_labels_have_none_of_the_luck_that_filled_the_archive(gamblers):
    module, policies, truth, _ = gamblers
    risky = policies.descriptor[:, 1] > 0.3
    assert (module.archive.elites()["fitness"] - truth)[risky].mean() > 3
    errors = (policies.fitness - truth)[risky]
    assert errors.mean().abs() < 3 * errors.std() / len(errors) ** 0.5 < 1


def test_episodes_go_where_the_spread_is(gamblers):
    policies, height = gamblers[1], gamblers[1].descriptor[:, 1]
    assert policies.episodes[height > 0.4].float().median() > 3 * policies.episodes[height < -0.4].float().median()
    assert policies.fitness_std[height < -0.4].median() == 0 < policies.fitness_std[height > 0.4].median()


def test_the_best_is_raced_and_then_scored_afresh(gamblers):
    module, policies, truth, _ = gamblers
    best = policies.best()
    assert truth[policies.best_index()] > truth.max() - 0.3
    assert best.episodes >= 32
    assert abs(best.fitness - truth[policies.best_index()]) <= 3 * best.fitness_std / best.episodes**0.5 + 1e-4
    assert module.final_metrics["corrected_max_fitness"] == best.fitness


def test_export_and_the_report_give_the_spread_and_count(gamblers, tmp_path, capsys):
    _, policies, _, run = gamblers
    assert main(["export", str(run), "--best", "--out", str(tmp_path / "best.pt2")]) == 0
    assert f"means of {policies.best().episodes} fresh episodes" in capsys.readouterr().out
    assert main(["report", str(run)]) == 0
    page = (run / "report.html").read_text()
    assert f"means of {policies.best().episodes} fresh episodes" in page
    assert "<dt>corrected_max_fitness</dt>" in page and "<dt>max_fitness</dt>" not in page
    assert len(repr(policies)) < 200


def test_noise_that_only_trained_policies_meet_is_found():
    module = module_for(*SEARCH, "task.kwargs={fine: -5, chance: 0.3, beyond: 0.5}", "budget.iterations=20")
    module.task.noisy = False
    assert train(module).policies().header.basis == "fresh"
    assert not module.task.noisy


@pytest.mark.parametrize("algorithm", [SEARCH, PPO], ids=["elites", "members"])
def test_without_noise_labels_are_exact(algorithm):
    policies = fit(*algorithm, "budget.iterations=3").policies()
    assert (policies.header.basis, policies.best().episodes, policies.best().fitness_std) == ("exact", 1, 0)
    assert policies.fitness.tolist() == pytest.approx([true_return(policy) for policy in policies], abs=1e-4)


def test_a_policy_saved_without_labelling_says_so(tmp_path):
    fit(*SEARCH, "task.kwargs.scatter=0.2", "archive.replays=0", "budget.iterations=2", out=tmp_path)
    with pytest.warns(UserWarning, match="one episode in training"):
        best = lit_qd.load(tmp_path).best()
    assert best.episodes == 1 and "one episode" in str(best.label)


def test_labelling_a_long_run_takes_under_a_fifth_of_its_steps():
    module = module_for("algorithm=map_elites", "task=point_maze", "task.random_start=true", "task.episode_length=5")
    cells = torch.cartesian_prod(*[torch.linspace(-0.98, 0.98, 50)] * 2)
    module.archive.add(module.actor.mlp.initial(2500), torch.zeros(2500), cells)
    module.counters.evaluations, module.counters.env_steps, shares = 50_000, 250_000, []
    assert 7000 < module.label_policies(shares.append)["labelling_episodes"] < 10_000
    assert shares == sorted(shares) and len(shares) > 10 and shares[-1] > 0.95


def test_copies_of_one_policy_score_the_same(tmp_path, capsys):
    module = module_for(*PPO, *PLAIN, "task.kwargs={scatter: 0.3, fine: 3}", "budget.iterations=2", out=tmp_path)
    module.member_weights = lambda: module.learner.policies()[:1].repeat(5, 1)
    assert train(module).metrics["diversity"] == 0
    policies = lit_qd.load(tmp_path)
    assert len(policies.fitness.unique()) == 1 and policies.fitness_std.min() > 0
    assert main(["evaluate", str(tmp_path), "--trust", "--json"]) == 0
    assert len({member["return"] for member in json.loads(capsys.readouterr().out)["members"]}) == 1


@pytest.mark.parametrize("algorithm", [SEARCH, (*PPO, "algorithm=ddm", "learner.episodes=1", "algorithm.members=2")])
def test_failed_episodes_are_left_out_and_counted(algorithm, tmp_path, capsys):
    """With two members of one episode each, whole iterations fail too."""
    with warnings.catch_warnings(action="ignore"):
        failing = "task.kwargs={fine: .nan, chance: 0.1, beyond: -9}"
        fit(*algorithm, *PLAIN, failing, "budget.iterations=25", "seed=1", out=tmp_path)
    best = lit_qd.load(tmp_path).best()
    assert best.fitness == pytest.approx(true_return(best), abs=1e-4)
    assert main(["evaluate", str(tmp_path), "--trust", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["failed_episodes"] > 0 and None not in scores.values()
    assert scores.get("corrected_coverage", 1) > 0.98 * scores.get("coverage", 1)


@pytest.mark.filterwarnings("ignore:Some episodes gave NaN")
def test_a_task_that_nearly_always_fails_still_trains(tmp_path):
    failing = "task.kwargs={fine: .nan, chance: 0.5, beyond: -9}"
    module = fit(*PPO, "algorithm=ddm", "algorithm.members=2", failing, "budget.iterations=40", "seed=1", out=tmp_path)
    assert RunFolder(tmp_path).metrics()[0]["failed_episodes"] == 4
    assert module.metrics["updates"] > 0


def test_nearest_weighs_each_axis_by_its_range():
    policies = fit(*TINY["map_elites"], "budget.iterations=1").policies()
    policies.header.bounds = ((-1.2, 0.6), (-0.07, 0.07))
    policies.descriptor = torch.tensor([[0.0, -0.06], [0.2, 0.06]])
    assert policies.nearest_index([0.0, 0.06]) == 1


@given(st.integers(1, 300), st.lists(st.floats(0.01, 10), min_size=1, max_size=20))
def test_episodes_are_shared_out_in_proportion(total, weights):
    weights = torch.tensor(weights)
    counts = shared_out(total, weights).bincount(minlength=len(weights))
    assert counts.sum() == total and (counts - total * weights / weights.sum()).abs().max() < 1.01
