"""What goes wrong around a run: kills, disks, other processes, environments and sizes."""

import errno
import os
import resource
import signal
from pathlib import Path

import psutil
import pytest

import lit_qd
from bench.survival import trials
from lit_qd.cli import training_run
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from tests.helpers import TINY, fit
from tests.training.envs import DRIFT
from tests.training.support import PLAIN, fit_command, iterations, outcome, start, statuses, wait_until

SHORT = (*TINY["pga_me"], *PLAIN, "budget.iterations=2")


def test_killed_runs_resume_to_the_unbroken_result(tmp_path):
    assert [trial.survived for trial in trials(tmp_path, ["gda_qd"], kills=2, seed=0)] == [True, True]


def _with_file_limit(size, *arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    return fit_command(*arguments)


def test_a_disk_that_fills_leaves_the_last_checkpoint(tmp_path):
    run = RunFolder(tmp_path / "run")
    fit(*SHORT, out=run.path)
    saved = run.checkpoint_file.read_bytes()
    arguments = ("--resume", run.path, "budget.iterations=4")
    assert statuses(start(_with_file_limit, len(saved) // 2, *arguments, log=tmp_path / "log")) == [1]
    output = (tmp_path / "log").read_text()
    assert f"error: Cannot write {run.checkpoint_file}: File too large" in output and "Traceback" not in output
    assert run.checkpoint_file.read_bytes() == saved and not list(run.path.rglob("*.partial"))

    assert fit_command("--resume", run.path) == 0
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
    assert f"Cannot write {tmp_path}/summary.json: Permission denied" in capsys.readouterr().err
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
    """Case 12."""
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
        ("ddm_ppo", "algorithm.memory_size=1e14", "would need about"),
    ],
)
def test_impossible_sizes_are_refused_before_the_folder_exists(name, override, words, tmp_path, capsys):
    assert fit_command(*TINY[name], override, "--out", tmp_path / "run") == 2
    assert words in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_minibatch_that_cannot_fit_gives_its_size(tmp_path, capsys):
    assert fit_command(*TINY["ddm_td3"], *PLAIN, "learner.batch_size=1e14", "--out", tmp_path) == 2
    assert "would need about" in capsys.readouterr().err
