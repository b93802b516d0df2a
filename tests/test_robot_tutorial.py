"""Follows the robot tutorial in an empty folder, at a tiny budget."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

import lit_qd
from bench.robot_tutorial import follow
from tests.helpers import TINY, onnx_session


def test_from_an_xml_to_an_exported_gait(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MUJOCO_GL", "")
    tiny = [word for word in TINY["gda_qd"] if not word.startswith("task=")]
    # This process has imported MuJoCo already, and can no longer choose how it draws.
    printed = follow({"fit": [*tiny, "archive.cells=30", "budget.iterations=3", "logger=none"], "render": ["--path"]})

    member, fitness = re.search(r"Use policy (\d+)\. In this task it has fitness (\S+),", printed).groups()
    row = list(csv.DictReader(Path("damaged.csv").read_text().splitlines()))[int(member)]
    assert float(fitness) == pytest.approx(float(row["fitness"]), rel=1e-2) != float(row["stored_fitness"])
    policy = lit_qd.load("runs/spider")[int(member)]
    observation = np.ones((1, policy.observations[0].size), np.float32)
    (action,) = onnx_session("adapted.onnx").run(None, {"observation": observation})
    np.testing.assert_allclose(action, policy(observation), atol=1e-5)
    assert Path("runs/limping/report.html").is_file()
