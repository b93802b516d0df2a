"""Runs that released versions wrote. They are never regenerated: a new format adds a folder and a migration."""

import shutil
from pathlib import Path

import pytest
import torch

import lit_qd
from lit_qd.runs.folder import RunFolder
from tests.helpers import train

RUNS = sorted(Path(__file__).parent.glob("format_*/*"))


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run.parent.name}/{run.name}")
def test_opens_whole_and_trains_on(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    policies, summary = lit_qd.load(copy), RunFolder(copy).summary()
    assert policies.best().fitness == pytest.approx(
        summary["max_fitness" if policies.header.kind == "elites" else "return_best"]
    )

    module = lit_qd.resume(copy, "budget.iterations=3")
    torch.testing.assert_close(module.policies().weights, policies.weights)
    train(module)
    assert [row["iteration"] for row in RunFolder(copy).metrics()] == [1, 2, 3]
