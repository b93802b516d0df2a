import csv
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import wandb
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command, create_sweep_command_args
from wandb.sdk.lib.config_util import save_config_file_from_dict

import lit_qd
from lit_qd.cli import jobs, sweep, training_run
from lit_qd.cli.sweep_file import SweepFile, read_sweep
from lit_qd.compose import parse_overrides
from lit_qd.runs.folder import RunFolder
from tests.helpers import TINY
from tests.reports.support import cli

SHIPPED = sorted((Path(__file__).parents[2] / "sweeps").glob("*.yaml"))
COMMAND = ["${env}", "${interpreter}", "-m", "lit_qd", "fit", *TINY["map_elites"], "${args_no_hyphens}"]
QUICK = ("budget.iterations=2", "logger=none", "trainer.accelerator=cpu")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def started(monkeypatch):
    """Runs a sweep's jobs in this process and without pictures, and lists their arguments."""
    seen = []

    def run_jobs(waiting, at_once, on_end):
        for job in waiting:
            seen.append(job.arguments)
            cli(*job.arguments)
        return 0

    monkeypatch.setattr(sweep, "run_jobs", run_jobs)
    monkeypatch.setattr(training_run, "write_report", lambda folder: None)
    return seen


def write(parameters, **more):
    content = {"method": "grid", "metric": {"name": "coverage", "goal": "maximize"}, "command": COMMAND}
    Path("sweep.yaml").write_text(yaml.safe_dump(content | {"parameters": parameters} | more, sort_keys=False))
    return ["sweep", "sweep.yaml", "--out", "out", *QUICK]


def table():
    return list(csv.DictReader(Path("out/table.csv").read_text().splitlines()))


def test_a_grid_ends_with_a_table_and_a_heat_map_and_continues_when_called_again(started, capsys):
    sigmas = {"algorithm.iso_sigma": {"values": [0.0, 0.5]}, "algorithm.hidden": {"values": [[4], [4, 4]]}}
    words = write(sigmas | {"seed": {"values": [0, 1]}, "algorithm.line_sigma": {"value": 0}})
    assert cli(*words) == 0
    rows, folders = table(), [RunFolder(path.parent) for path in sorted(Path("out").glob("*/config.yaml"))]
    assert len({(repr(run.config().algorithm), run.config().seed) for run in folders}) == len(started) == 8
    assert [(row["algorithm.iso_sigma"], row["runs"]) for row in rows] == [("0.5", "2")] * 2 + [("0.0", "2")] * 2
    assert Path("out/heat_map.png").exists()

    folders[0].summary_file.unlink()
    started.clear()
    assert cli(*words) == 0
    assert [arguments[:3] for arguments in started] == [["fit", "--resume", str(folders[0].path.resolve())]]
    assert table() == rows

    assert cli(*words, "algorithm.batch_size=32") == 2
    assert "algorithm.batch_size=16, and this sweep asks for 32" in capsys.readouterr().err


def test_failed_runs_do_not_stop_the_rest_and_values_make_no_paths(started, capsys):
    assert cli(*write({"algorithm.variation": {"values": ["../../up", "absent.module", None]}})) == 1
    assert "2 of 3 runs failed" in capsys.readouterr().err
    assert [row["algorithm.variation"] for row in table() if row["runs"] == "1"] == ["null"]
    assert sweep._folder_name("../a/b") != sweep._folder_name("../a_b") and "/" not in sweep._folder_name("../a/b")


def test_a_random_search_repeats_its_draws_and_an_override_pins_a_key(started):
    ranges = {name: {"min": 0.0, "max": 1.0} for name in ("algorithm.iso_sigma", "algorithm.line_sigma")}
    words = write(ranges | {"seed": {"min": 1, "max": 99}}, method="random", run_cap=2)
    assert cli(*words, "seed=0", "budget.iterations=1") == 0
    assert cli(*words, "seed=0", "budget.iterations=1", "--count", 13) == 0
    assert len(started) == len(table()) == 13
    assert {RunFolder(path.parent).config().seed for path in Path("out").glob("*/config.yaml")} == {0}


def test_draws_follow_their_distributions():
    parameters = {
        "log": {"distribution": "log_uniform_values", "min": 1e-4, "max": 1},
        "steps": {"distribution": "q_uniform", "min": 10, "max": 30, "q": 10},
        "whole": {"min": 1, "max": 3},
        "loaded": {"values": ["a", "b"], "probabilities": [0, 1]},
        "normal": {"distribution": "normal", "mu": 5, "sigma": 0.1},
        "inverse": {"distribution": "inv_log_uniform", "min": 2, "max": 4},
        "inverse_values": {"distribution": "inv_log_uniform_values", "min": 0.01, "max": 1},
        "beta": {"distribution": "q_beta", "a": 30, "b": 70, "q": 0.1},
    }
    points = SweepFile(method="random", parameters=parameters, command=[]).points(set(), 400, seed=0)
    drawn = {key: sorted(point[key] for point in points) for key in parameters}
    assert drawn["log"][0] >= 1e-4 and 0.004 < drawn["log"][200] < 0.025
    assert [set(drawn[key]) for key in ("steps", "whole", "loaded")] == [{10, 20, 30}, {1, 2, 3}, {"b"}]
    assert drawn["normal"][200] == pytest.approx(5, abs=0.03)
    assert drawn["inverse"][200] == pytest.approx(math.exp(-3), rel=0.2)
    assert drawn["inverse_values"][200] == pytest.approx(0.1, rel=0.4)
    assert drawn["beta"][200] == 0.3


@pytest.mark.parametrize(
    ("low", "high", "q", "values"), [(10, 40, 10, [10, 20, 30]), (0.1, 0.35, 0.1, [0.1, 0.2, 0.3])]
)
def test_a_grid_steps_through_q_uniform(low, high, q, values):
    parameters = {"x": {"distribution": "q_uniform", "min": low, "max": high, "q": q}}
    points = SweepFile(method="grid", parameters=parameters, command=[]).points(set(), None, seed=0)
    assert repr([point["x"] for point in points]) == repr(values)


@pytest.mark.parametrize("value", ["1e3", "010", "no", "None", "a: b", "", math.inf, [None, "x"], {1: True}, 1e-5])
def test_a_swept_value_reaches_its_run_unchanged(value):
    assert repr(parse_overrides([sweep._override("task.kwargs.x", value)])) == repr([("task.kwargs.x", value)])


@pytest.mark.parametrize(
    ("parameters", "more", "cause"),
    [
        ({"sede": {"values": [1, 2]}}, {}, "Did you mean seed?"),
        ({"seed": {"values": []}}, {}, "parameters.seed.values"),
        ({"seed": {"min": 0.0, "max": 1.0}}, {}, "a grid needs `values`"),
        ({"seed": {"min": 0, "max": 10**9}}, {}, "the limit is"),
        ({"seed": {"min": 0, "max": 10**30}}, {}, "the limit is"),
        ({"seed": {"distribution": "q_uniform", "min": 0, "max": 1e300, "q": 1e-300}}, {}, "the limit is"),
        ({"seed": {"distribution": "log_uniform", "min": 64, "max": 1024}}, {}, "use log_uniform_values"),
        ({"seed": {"distribution": "q_log_normal", "mu": 1000}}, {}, "exponents of e"),
        ({"seed": {"distribution": "q_int_uniform", "min": 0, "max": 9}}, {}, "no distribution q_int_uniform"),
        ({"seed": {"distribution": "categorical"}}, {}, "needs `value` or `values`"),
        ({"seed": {"values": [0, 1], "probabilities": [0.5, 0.5]}}, {}, "a grid takes no `probabilities`"),
        ({"seed": {"distribution": "unifrom"}}, {}, "Did you mean uniform?"),
        ({"algorithm": {"parameters": {}}}, {}, "dotted keys"),
        ({"seed": {"value": 1}}, {"method": "bayes"}, "W&B's server"),
        ({"seed": {"value": 1}}, {"method": "random"}, "--count"),
        ({"seed": {"value": 1}}, {"metrik": {}}, "metrik: unknown key"),
        ({"seed": {"value": 1}}, {"command": ["python", "train.py"]}, "args_no_hyphens"),
        ({"seed": {"value": 1}}, {"command": [*COMMAND, "--out", "x"]}, "no --out"),
    ],
)
def test_a_bad_file_starts_nothing(capsys, parameters, more, cause):
    assert cli(*write(parameters, **more)) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


def test_jobs_share_the_cores_and_report_their_endings(monkeypatch):
    Path("file.yaml").write_text("seed: threads-${oc.env:OMP_NUM_THREADS}\nalgorithm: es\ntask: point_maze\n")
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(jobs, "usable_cores", lambda: 6)
    waiting = [
        jobs.Job(["check", "--config", "file.yaml"], Path("logs/bad.log")),
        jobs.Job(["list"], Path("logs/ok.log")),
    ]
    ended = {}
    assert jobs.run_jobs(waiting, 2, lambda job, status: ended.update({job.log.stem: status})) == 0
    assert ended == {"bad": 2, "ok": 0}
    assert "threads-3" in Path("logs/bad.log").read_text()


def test_a_stopped_sweep_saves_its_runs_and_leaves_no_process():
    words = [*write({"seed": {"values": [0, 1]}}), "budget.iterations=1e9", "compile=false", "--jobs", "1"]
    first = RunFolder("out/seed=0")
    with subprocess.Popen([sys.executable, "-m", "lit_qd", *words]) as process:
        try:
            while process.poll() is None and not first.metrics():
                time.sleep(0.1)
            children = psutil.Process(process.pid).children()
        finally:
            process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert children and not any(child.is_running() for child in children)
    assert first.checkpoint_file.exists() and not Path("out/seed=1").exists()


def agent_arguments(path, end):
    """What `wandb agent` runs for the parameters' first or last values, after `python -m lit_qd`."""
    content = yaml.safe_load(path.read_text())  # as W&B reads it
    chosen = {
        key: {"value": (spec.get("values") or [spec["min"], spec["max"]])[end]}
        for key, spec in content["parameters"].items()
    }
    macros = create_sweep_command_args({"args": chosen})
    macros |= {"env": ["/usr/bin/env"], "interpreter": ["python"], "program": [content["program"]]}
    words = [
        part
        for word in create_sweep_command(content["command"])
        for part in (macros[word[2:-1]] if word.startswith("${") else [word])
    ]
    assert words[:5] == ["/usr/bin/env", "python", "-m", "lit_qd", "fit"]
    return words[4:], chosen


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_sweeps_run_as_the_agent_runs_them(path, monkeypatch, request):
    for end in (-1, 0):
        words, chosen = agent_arguments(path, end)
        config = lit_qd.configure(*words[2:])
        assert all(config.plain()["algorithm"][key[10:]] == chosen[key]["value"] for key in chosen if key != "seed")

    # W&B reads its environment once a session.
    wandb.teardown()
    request.addfinalizer(wandb.teardown)
    parameters = "wandb/sweep-abc/config-run12345.yaml"
    save_config_file_from_dict(parameters, chosen)
    agent = {"SWEEP_ID": "abc", "RUN_ID": "run12345", "SWEEP_PARAM_PATH": parameters, "PROJECT": "p", "ENTITY": "e"}
    for name, value in agent.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    monkeypatch.setattr(training_run, "write_report", lambda folder: None)
    small = [
        word for word in TINY.get(config.algorithm.name, ()) if word.startswith("algorithm.") and "p_model" not in word
    ]
    assert os.environ["WANDB_MODE"] == "offline"
    assert cli(*words, *small, "task.episode_length=5", "budget.iterations=2", "trainer.accelerator=cpu") == 0
    (folder,) = Path("runs").glob("*/*")
    assert read_sweep(path).metric.name in RunFolder(folder).metrics()[-1]
    assert read_sweep(path).metric.name.encode() in next(folder.glob("wandb/*/run-run12345.wandb")).read_bytes()
