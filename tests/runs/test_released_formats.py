"""Runs that released versions wrote. They are never regenerated: a new format adds a folder and a migration."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.utils._pytree import tree_leaves

import lit_qd
from lit_qd.cli.main import main
from lit_qd.migrations import _upgraded_restarts
from lit_qd.runs.folder import RunFolder
from tests.helpers import LEARNERS, module_for, train

RUNS = sorted(Path(__file__).parent.glob("format_*/*"))
every_run = pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")


@every_run
def test_its_policies_act_as_they_did(run):
    then, policies = load_file(f"{run.parent}_actions.safetensors"), lit_qd.load(run)
    observation = then[f"{run.name}.observation"]
    torch.testing.assert_close(torch.stack([policy(observation) for policy in policies]), then[f"{run.name}.actions"])
    torch.testing.assert_close(policies.best()(observation), then[f"{run.name}.best"])
    score = RunFolder(run).summary()["max_fitness" if policies.header.kind == "elites" else "return_best"]
    assert policies.best().fitness == pytest.approx(score)


@every_run
def test_it_opens_whole_and_trains_on(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    policies, saved = lit_qd.load(copy), torch.load(RunFolder(copy).checkpoint_file)["state_dict"]
    module = lit_qd.resume(copy, "budget.iterations=3")
    torch.testing.assert_close(module.policies().weights, policies.weights)

    now = {repr(leaf.tolist() if torch.is_tensor(leaf) else leaf) for leaf in tree_leaves(module.state_dict())}
    # Beta is set anew in each iteration, and a scaler's sums take up its old floor.
    kept = {key: value for key, value in saved.items() if key != "beta" and not key.endswith(".sums")}
    if module.config.learner and module.config.learner.name == "ppo":  # its critics have one more input
        ppo, observation = module.learner, torch.randn(5, 4, 3)
        before = replace(ppo.critic, sizes=(3, *ppo.critic.sizes[1:]))(kept["learner.critics"], observation)
        torch.testing.assert_close(ppo.value(observation, torch.randn(5, 4, 1)), before)
        kept = {key: value for key, value in kept.items() if not key.endswith(("critics", "mean1", "square1"))}
    if module.config.algorithm.name == "ddm":  # only the learner's state means what it did
        kept = {key: value for key, value in kept.items() if key.startswith(("learner.", "archive."))}
    assert not {repr(leaf.tolist() if torch.is_tensor(leaf) else leaf) for leaf in tree_leaves(kept)} - now

    train(module)
    assert [row["iteration"] for row in RunFolder(copy).metrics()] == [1, 2, 3]
    assert lit_qd.resume(copy).counters.iteration == 3


def test_the_policies_that_restarted_members_gave_up_are_on_the_shelf(tmp_path):
    copy = shutil.copytree(Path(__file__).parent / "format_1" / "ddm_td3_restarts", tmp_path / "run")
    checkpoint = torch.load(file := RunFolder(copy).checkpoint_file)
    saved = checkpoint["state_dict"]
    saved["restarts.has_fallback"][[1, 3]] = True
    torch.save(checkpoint, file)
    module = lit_qd.resume(copy, "budget.iterations=3")
    assert torch.equal(
        module.shelf.genotypes(module.learner.actor, module.member_weights() + 1), saved["restarts.fallback"][[1, 3]]
    )
    assert train(module).metrics["beta"] == 0


@pytest.mark.parametrize("kept", [[], [1, 3]], ids=["none", "two"])
@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_shelved_policies_lose_their_spreads_and_take_raw_observations(name, kept):
    """Format 1 kept a learner's whole row, laid out as it is today."""
    module = module_for("algorithm=ddm", *LEARNERS[name], "learner.hidden=[6,5]")
    learner = module.learner
    learner.weights.data.normal_()
    learner.scaled.update(3 + 2 * torch.randn(50, module.task.observation_size))
    state = module.state_dict()
    old = {key: value for key, value in state.items() if key.startswith("learner.")} | {
        "_extra_state": {"best": 7.0},
        "returns.mean": torch.tensor(-1.0),
        "restarts.fallback": learner.weights.detach().clone(),
        "restarts.has_fallback": torch.tensor([member in kept for member in range(module.members)]),
    }
    module.load_state_dict(state | _upgraded_restarts(old, state, [6, 5]))
    assert learner.weights.shape[1] > learner.actor.mlp.parameter_count
    torch.testing.assert_close(module.shelf.weights, learner.actor.on_raw(learner.policies())[kept])
    assert module.shelf.fitness.tolist() == [7] * len(kept) and len(module.shelf.outlines) == len(kept)


@every_run
def test_its_config_starts_a_new_run(run):
    assert lit_qd.configure(run / "config.yaml").algorithm == RunFolder(run).config().algorithm


@every_run
def test_commands_take_it(run, tmp_path, capsys):
    copy = str(shutil.copytree(run, tmp_path / "run"))
    assert main(["evaluate", copy, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["policies"] == len(lit_qd.load(copy))
    assert main(["report", copy]) == 0
    assert main(["export", copy, "--best", "--out", str(tmp_path / "best.pt2")]) == 0
    assert "in training" in capsys.readouterr().out
