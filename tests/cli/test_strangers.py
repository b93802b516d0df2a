"""Someone else's folder runs no code, and nothing is written through its links."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lit_qd import configure
from lit_qd.runs.folder import RunFolder
from tests.reports.support import cli

RUN = Path(__file__).parents[1] / "runs" / "format_1" / "da_qd"
TRAP = "open('RAN', 'a').write(__name__ + ' ')\nraise ModuleNotFoundError\n"
MINE = """\
import gymnasium
import helper

gymnasium.register("Mine-v0", "entry:make", max_episode_steps=3)
"""
ENTRY = """\
import gymnasium


class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, token):
        assert token == "hunter2"

    def reset(self, *, seed=None, options=None):
        return self.observation_space.low.copy(), {}

    def step(self, action):
        import lazy

        return action, lazy.reward(action), False, False, {}


make = Mine
"""


@pytest.fixture(autouse=True)
def _in_their_run(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RUN, tmp_path / "run"))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for name in ("dill", "yaml", "typing", "hydra_plugins", "trap"):
        Path(f"{name}.py").write_text(TRAP)
    Path("matplotlibrc").write_bytes(b"backend: module://trap\n\xff")


def python(*words):
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert not Path("RAN").exists(), Path("RAN").read_text()
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_resuming_inside_the_folder_runs_none_of_its_modules():
    assert "Report" in python("-m", "lit_qd", "fit", "--resume", ".")


def test_a_config_gets_its_modules_in_workers_too_and_no_file_gets_its_secret(monkeypatch):
    for name, text in {"mine": MINE, "entry": ENTRY, "helper": "", "lazy": "reward = lambda a: float(a[0])"}.items():
        Path(f"{name}.py").write_text(text)
    monkeypatch.setenv("TOKEN", "hunter2")
    task = ("task=gymnasium", "task.id=mine:Mine-v0", "task.workers=1", "task.kwargs.token=${oc.env:TOKEN}")
    odd = ("task.descriptor={observation: [0], bounds: [[-1, 1]]}", "algorithm.batch_size=4", "budget.iterations=1")
    python("-m", "lit_qd", "fit", "algorithm=map_elites", *task, *odd, "--out", "../new")
    holders = [path.name for path in Path("../new").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert holders == [] and "${oc.env:TOKEN}" in Path("../new/report.html").read_text()


def test_a_process_that_the_users_code_spawns_finds_their_modules():
    Path("mine.py").write_text(
        "import multiprocessing\n"
        "def inner():\n    import lazy\n    return lazy.VALUE\n"
        "def outer():\n    with multiprocessing.get_context('spawn').Pool(1) as pool:\n"
        "        return pool.apply_async(inner).get(60)\n"
    )
    Path("lazy.py").write_text("VALUE = 42")
    script = "from lit_qd.settings.user_modules import serve; serve(['mine.outer']); import mine; print(mine.outer())"
    assert python("-P", "-c", script) == "42\n"


@pytest.mark.parametrize("name", ["plots", "checkpoints", "metrics.csv", ".lock", "wandb", "wandb/offline-run/files"])
def test_nothing_is_written_through_a_link(name, tmp_path, capsys):
    Path("matplotlibrc").unlink()
    link, outside = Path(name), tmp_path / "outside"
    if link.exists():
        link.rename(outside)
    elif name != ".lock":
        outside.mkdir()
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(outside)

    def contents():
        paths = [outside, *outside.rglob("*")]
        return {path: path.stat().st_mtime_ns for path in paths if path.exists()}

    before = contents()
    assert cli(*(["report", "."] if name == "plots" else ["fit", "--resume", ".", "budget.iterations=9"])) == 2
    assert f"{link} is a link" in capsys.readouterr().err
    assert contents() == before


def test_a_run_cannot_choose_the_server_that_gets_the_key(capsys):
    Path("wandb").mkdir()
    Path("wandb/settings").write_text("[default]\nbase_url = https://example.invalid\n")
    assert cli("fit", "--resume", ".", "logger=none") == 2
    assert "names a W&B server" in capsys.readouterr().err


def test_a_run_is_not_resolved_by_any_path_and_lends_no_group_files(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    text = Path("config.yaml").read_text().replace("name: none", "name: wandb\n  group: ${oc.env:TOKEN}")
    Path("config.yaml").write_text(text)
    os.symlink(Path("config.yaml").resolve(), "../link.yaml")  # noqa: PTH211
    assert {configure(source).logger.group for source in (".", "config", "../link.yaml")} == {"${oc.env:TOKEN}"}
    Path("task").mkdir()
    Path("task/hopper.yaml").write_text("name: custom\nfactory: trap.Trap")
    assert configure(".", "task=hopper").task.name == "hopper"


def test_a_run_that_saved_nothing_can_be_discarded_and_no_other():
    config = configure(".")
    RunFolder.create("../new", config).discard()
    RunFolder(".").discard()
    assert RunFolder.create("../new", config).config() == RunFolder(".").config()
