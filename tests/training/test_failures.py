"""What goes wrong around a run: kills, disks, other processes, environments and sizes."""

import ctypes
import errno
import os
import resource
import signal
import time
from pathlib import Path

import psutil
import pytest

import lit_qd
from bench.survival import trials
from lit_qd.cli import training_run
from lit_qd.cli.main import main
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.training.signals import Stopped
from tests.helpers import TINY, fit, module_for, train
from tests.training.envs import DRIFT, Drift
from tests.training.support import PLAIN, fit_command, iterations, outcome, start, statuses, wait_until
from tests.training.test_resume import stopped

SHORT = (*TINY["pga_me"], *PLAIN, "budget.iterations=2")


def test_killed_runs_resume_to_the_unbroken_result(tmp_path):
    assert [trial.survived for trial in trials(tmp_path, ["gda_qd"], kills=2, seed=0)] == [True, True]


def _with_file_limit(size, *arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    return fit_command(*arguments)


def test_a_disk_that_fills_leaves_the_last_checkpoint(tmp_path):
    run = RunFolder(tmp_path / "run")
    fit(*SHORT, out=run.path)
    saved, before = run.checkpoint_file.read_bytes(), (outcome(run.path), run.config())
    arguments = ("--resume", run.path, "budget.iterations=4")
    assert statuses(start(_with_file_limit, len(saved) // 2, *arguments, log=tmp_path / "log")) == [1]
    output = (tmp_path / "log").read_text()
    assert f"error: Cannot write {run.checkpoint_file}: File too large" in output and "Traceback" not in output
    assert run.checkpoint_file.read_bytes() == saved and not list(run.path.rglob("*.partial"))
    assert (outcome(run.path), run.config()) == before

    assert fit_command(*arguments) == 0
    fit(*SHORT, "budget.iterations=4", out=tmp_path / "whole")
    assert outcome(run.path) == outcome(tmp_path / "whole")


@pytest.mark.parametrize("out", [[], ["--out", "runs/mine"]])
def test_a_folder_that_cannot_be_made_is_a_clear_error(out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("runs").touch()
    assert fit_command(*SHORT, *out) == 1
    assert "error: Cannot write runs/" in capsys.readouterr().err


def test_an_unwritable_folder_is_a_clear_error(tmp_path, monkeypatch, capsys):
    fit(*SHORT, out=tmp_path)
    before = outcome(tmp_path)

    def refuse(*_, **__):  # permissions do not bind root
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "unlink", refuse)
    assert fit_command("--resume", tmp_path, "budget.iterations=3") == 1
    assert f"Cannot write {tmp_path}/metrics.csv: Permission denied" in capsys.readouterr().err
    assert outcome(tmp_path) == before


def test_a_second_process_is_refused_until_the_first_stops(tmp_path, capsys):
    run = tmp_path / "run"
    process = start(fit_command, *SHORT, "budget.iterations=1e6", "--out", run, log=tmp_path / "log")
    wait_until(lambda: iterations(run))
    refusals = fit_command("--resume", run), fit_command(*SHORT, "--out", run)
    os.kill(process.pid, signal.SIGINT)
    assert (refusals, statuses(process)) == ((2, 2), [130])
    output = capsys.readouterr().err
    assert "Another process is writing" in output and "already exists" in output
    assert f"Continue with: lit-qd fit --resume {run}" in (tmp_path / "log").read_text()
    assert fit_command("--resume", run, f"budget.iterations={iterations(run) + 1}") == 0


def test_the_lock_covers_the_report(tmp_path, monkeypatch):
    def report(folder):
        with pytest.raises(InputError, match="Another process"), RunFolder(folder.path).locked():
            pass
        folder.report_file.touch()

    monkeypatch.setattr(training_run, "write_report", report)
    assert fit_command(*SHORT, "--out", tmp_path) == 0
    with RunFolder(tmp_path).locked():
        assert RunFolder(tmp_path).report_file.exists()


@pytest.mark.parametrize("workers", [0, 1])
def test_an_env_that_raises_ends_the_run_and_leaves_it_resumable(workers, tmp_path, capsys):
    fuse, run, before = tmp_path / "fuse", tmp_path / "run", set(psutil.Process().children())
    fuse.touch()
    arguments = (*DRIFT, *PLAIN, f"task.workers={workers}", f"task.kwargs.fuse={fuse}", "task.offset=9")
    assert fit_command(*arguments, "budget.iterations=6", "checkpoint.every_seconds=0", "--out", run) == 1
    assert "the wheel came off" in capsys.readouterr().err
    assert not [child for child in set(psutil.Process().children()) - before if "gym_workers" in str(child.cmdline())]
    assert 0 < lit_qd.resume(run, trust=True).counters.iteration < 6
    fuse.unlink()
    assert fit_command("--resume", run, "--trust") == 0 and iterations(run) == 6


@pytest.mark.parametrize(
    "name, override, words",
    [
        ("map_elites", "archive.shape=[1e6,1e6]", "1,000,000,000,000 cells would need about 4,000 GB"),
        ("map_elites", "archive={kind: cvt, cells: 1e12}", "archive.cells"),
        ("map_elites", "algorithm.batch_size=1e12", "algorithm.batch_size"),
        ("map_elites", "algorithm.hidden=[1e6,1e6]", "would need about"),
        ("pga_me", "algorithm.critic.buffer_size=1e11", "100,000,000,000 rows would need about"),
        ("ddm_td3", "learner.buffer_size=1e11", "buffer_size"),
        ("ddm_td3", "learner.hidden=[1e6,1e6]", "hidden"),
        ("ddm_ppo", "algorithm.members=1e10", "algorithm.members"),
        ("ddm_ppo", "task.episode_length=1e12", "task.episode_length"),
    ],
)
def test_impossible_sizes_are_refused_before_the_folder_exists(name, override, words, tmp_path, capsys):
    assert fit_command(*TINY[name], override, "--out", tmp_path / "run") == 2
    assert words in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("more", [(), ("learner.random_steps=60", "logger=wandb")])
def test_a_size_refused_in_training_leaves_the_folder_to_the_corrected_command(more, tmp_path, capsys):
    arguments = (*TINY["ddm_td3"], *PLAIN, *more, "budget.iterations=4", "--out", tmp_path)
    assert fit_command(*arguments, "learner.batch_size=1e14") == 2
    assert "would need about" in capsys.readouterr().err
    assert fit_command(*arguments) == 0


def test_a_size_refused_in_training_leaves_the_folder_to_the_corrected_script(tmp_path):
    with pytest.raises(InputError, match="would need about"):
        fit(*TINY["ddm_td3"], "learner.batch_size=1e14", out=tmp_path)
    assert fit(*TINY["ddm_td3"], "budget.iterations=1", out=tmp_path).counters.iteration == 1


def _hang_in_the_second_iteration(run, how):
    module, step = module_for(*DRIFT, "task.workers=0", "checkpoint.every_seconds=0", out=run), Drift.step

    def hanging(self, action):
        if module.counters.iteration:
            (run / "hangs").touch()
            if how == "in Python":
                time.sleep(1e6)
            mutex = ctypes.create_string_buffer(64)  # no signal interrupts a wait for one
            for _ in range(2):
                ctypes.CDLL(None).pthread_mutex_lock(mutex)
        return step(self, action)

    Drift.step = hanging
    train(module)


@pytest.mark.parametrize("how", ["in Python", "in C"])
def test_a_second_sigterm_ends_a_run_whose_environment_hangs(how, tmp_path):
    process = start(_hang_in_the_second_iteration, run := tmp_path / "run", how, log=tmp_path / "log")
    wait_until((run / "hangs").exists)
    wait_until(lambda: process.terminate() or process.exitcode is not None, pause=0.1)
    assert process.exitcode == 143 and "Traceback" not in (tmp_path / "log").read_text()
    assert lit_qd.resume(run, trust=True).counters.iteration == 1


def test_a_sigterm_that_a_launcher_repeats_still_saves(tmp_path):
    assert isinstance(stopped(module_for(*SHORT, out=tmp_path), 1, signal.SIGTERM, signal.SIGTERM), Stopped)
    assert lit_qd.resume(tmp_path).counters.iteration == 1


def _export_with_file_limit(*arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    return main(["export", *map(str, arguments)])


def test_an_export_to_a_full_disk_is_a_clear_error(tmp_path):
    fit(*SHORT, out=tmp_path / "run")
    arguments = (tmp_path / "run", "--best", "--out", tmp_path / "best.pt2")
    assert statuses(start(_export_with_file_limit, *arguments, log=tmp_path / "log")) == [1]
    assert "best.pt2: File too large" in (tmp_path / "log").read_text() and not list(tmp_path.glob("*best*"))
