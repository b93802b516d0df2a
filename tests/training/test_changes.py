"""Resuming after something has changed: the budget, the environment, its arguments, or the metrics file."""

import math
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import lit_qd
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import read_metrics
from lit_qd.training.resuming import first_difference
from tests.helpers import TINY, fit, module_for, train
from tests.training.envs import DRIFT, Drift
from tests.training.support import PLAIN, fit_command, outcome
from tests.training.test_resume import stopped

MAZE = (*TINY["map_elites"], *PLAIN)
FALLING = (*TINY["independent_dqn"], *PLAIN, "learner.final_rate_share=0", "learner.random_steps=0")
RELEASED = Path(__file__).parents[1] / "runs" / "format_1"


@pytest.mark.parametrize("budget", ["iterations=4", "evaluations=48", "env_steps=100", "minutes=1e-9"])
def test_a_budget_that_a_stopped_run_has_passed_is_refused(budget, tmp_path, capsys):
    stopped(module_for(*MAZE, "budget.iterations=9", out=tmp_path), 5)
    assert fit_command("--resume", tmp_path, f"budget.{budget}") == 2
    assert "budget.iterations=5" in capsys.readouterr().err and not RunFolder(tmp_path).finished


def test_a_stopped_run_can_end_where_it_is_under_that_budget(tmp_path):
    stopped(module_for(*FALLING, "budget.iterations=9", out=(run := tmp_path / "run")), 5)
    assert fit_command("--resume", run, "budget.iterations=5") == 0
    assert RunFolder(run).finished and RunFolder(run).config().budget.iterations == 5
    assert fit_command("--config", run / "config.yaml", "--out", tmp_path / "again") == 0
    assert outcome(tmp_path / "again") == outcome(run)


@pytest.mark.parametrize("horizon", [[], ["horizon.iterations=2"]])
def test_each_extension_trains_though_the_rate_had_fallen_to_zero(horizon, tmp_path):
    run = tmp_path / "run"
    before = fit(*FALLING, "budget.iterations=3", *horizon, out=run).policies().weights
    for total in (6, 12):
        module = lit_qd.resume(run, f"budget.iterations={total}")
        assert module.progress == 0.5
        assert not torch.equal(before, before := train(module).policies().weights)
    assert fit_command("--config", run / "config.yaml", "--out", tmp_path / "again") == 0
    assert outcome(tmp_path / "again") == outcome(run)


def test_a_stop_within_an_extension_changes_nothing(tmp_path):
    fit(*FALLING, "budget.iterations=2", out=(whole := tmp_path / "whole"))
    parts = shutil.copytree(whole, tmp_path / "parts")
    train(lit_qd.resume(whole, "budget.iterations=6"))
    stopped(lit_qd.resume(parts, "budget.iterations=6"), 4)
    assert not RunFolder(parts).finished
    train(lit_qd.resume(parts))
    assert outcome(parts) == outcome(whole)


def test_a_planned_horizon_stays(tmp_path):
    fit(*FALLING, "budget.iterations=2", "horizon.iterations=5", out=(parts := tmp_path / "parts"))
    train(lit_qd.resume(parts, "budget.iterations=4"))
    fit(*FALLING, "budget.iterations=4", "horizon.iterations=5", out=tmp_path / "whole")
    assert outcome(parts) == outcome(tmp_path / "whole")


@pytest.mark.parametrize(
    "name, space, words",
    [
        ("action_space", spaces.Box(-0.1, 0.1, (2,)), "action space.low was -1.0"),
        ("action_space", spaces.Box(-1, np.float32([1, 2])), "action space.high was 1.0"),
        ("action_space", spaces.Box(-1, 1, (1, 2)), "action space.shape"),
    ],
)
def test_changed_spaces_are_refused(name, space, words, tmp_path, monkeypatch):
    fit(*DRIFT, "budget.iterations=1", out=tmp_path)
    monkeypatch.setattr(Drift, name, space)
    monkeypatch.setattr(Drift, "step", lambda self, action, step=Drift.step: step(self, action.ravel()))
    with pytest.raises(InputError, match=words):
        lit_qd.resume(tmp_path, "budget.iterations=2", trust=True)


def test_changed_bounds_are_refused_for_a_released_run(tmp_path, monkeypatch):
    from gymnasium.envs.classic_control import PendulumEnv

    def weaker(self, *arguments, original=PendulumEnv.__init__, **options):
        original(self, *arguments, **options)
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))

    monkeypatch.setattr(PendulumEnv, "__init__", weaker)
    with pytest.raises(InputError, match=r"action space\.low was -2"):
        lit_qd.resume(shutil.copytree(RELEASED / "independent_pendulum", tmp_path / "run"))


@pytest.mark.parametrize(
    "saved, current, expected",
    [
        ({"old": 1, "kwargs": {"a": math.nan}}, {"new": 1, "kwargs": {"a": math.nan}}, None),
        ({"kwargs": {"a": 1, "b": 2}}, {"kwargs": {"b": 2, "a": 1}}, None),
        ({"kwargs": {}}, {"kwargs": {"a": None}}, "kwargs.a was absent and is now None"),
        ({"kwargs": {"a": [{1: 2}]}}, {"kwargs": {"a": [{}]}}, "kwargs.a was [{1: 2}] and is now [{}]"),
        ({"kwargs": {"a": {1: 2}}}, {"kwargs": {"a": {"1": 2}}}, "kwargs.a.1 was 2 and is now absent"),
        ({"kwargs": {"a": 1}}, {"kwargs": {"a": True}}, "kwargs.a was 1 and is now True"),
    ],
)
def test_every_key_of_kwargs_counts(saved, current, expected):
    assert first_difference(saved, current) == expected


def with_any_kwargs(**kwargs):
    return Drift()


def test_kwargs_of_every_kind_resume(tmp_path):
    gymnasium.register("AnyKwargs-v0", with_any_kwargs, max_episode_steps=3)
    file = tmp_path / "mine.yaml"
    file.write_text("task: {name: gymnasium, kwargs: {day: 2020-01-02, by: {1: .nan, 2: .inf}, all: !!set {a, b}}}")
    fit(*DRIFT, "task.id=AnyKwargs-v0", "budget.iterations=1", preset=file, out=tmp_path / "run")
    assert train(lit_qd.resume(tmp_path / "run", "budget.iterations=2", trust=True)).counters.iteration == 2


def test_a_key_added_to_kwargs_is_refused(tmp_path):
    fit(*DRIFT, "budget.iterations=1", out=tmp_path)
    config = RunFolder(tmp_path).config_file
    config.write_text(config.read_text().replace("kwargs: {}", "kwargs: {fuse: none}", 1))
    with pytest.raises(InputError, match=r"task\.kwargs\.fuse was absent"):
        lit_qd.resume(tmp_path, trust=True)


@pytest.mark.parametrize("kept", [-1, -4, -200, 400, 3, 0, None])
def test_a_cut_metrics_file_is_mended_from_the_checkpoint(kept, tmp_path):
    fit(*MAZE, "budget.iterations=4", out=tmp_path)
    file = RunFolder(tmp_path).metrics_file
    rows = read_metrics(file)
    file.unlink() if kept is None else file.write_bytes(file.read_bytes()[:kept])
    assert kept != -1 or read_metrics(file) == rows
    assert fit_command("--resume", tmp_path, "budget.iterations=5") == 0
    assert read_metrics(file)[:-1] == rows


def test_a_released_run_gets_its_last_row_back_and_is_refused_with_fewer(tmp_path):
    run = RunFolder(shutil.copytree(RELEASED / "pga_me", tmp_path / "run"))
    rows, text = run.metrics(), run.metrics_file.read_text()
    run.metrics_file.write_text(text[:-30])
    lit_qd.resume(run.path)
    assert run.metrics() == rows
    run.metrics_file.write_text(text.partition("\n")[0])
    with pytest.raises(InputError, match="0 of the checkpoint's 2 rows"):
        lit_qd.resume(run.path)
