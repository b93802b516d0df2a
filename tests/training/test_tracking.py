"""W&B, through real offline runs that are read back from disk."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from lit_qd.cli import training_run
from lit_qd.reports.report import write_report
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import WandbSettings
from lit_qd.training.tracking import WandbTracker, wandb_mode
from tests.helpers import TINY
from tests.training.envs import DRIFT
from tests.training.support import PATIENCE, fit_command, iterations, wait_until

SHORT = (*TINY["map_elites"], "trainer.accelerator=cpu", "budget.iterations=3")
MADE_UP_KEY = "0123456789abcdef" * 2 + "made0up0"
BLOCK, HEADER = 32768, struct.Struct("<IHB")
WHOLE, LAST = 1, 4


def records(run, kind):
    """A .wandb file is a LevelDB log: blocks of fragments, after a file header as long as a fragment's."""
    found = []
    for path in sorted(run.glob("wandb/offline-run-*/*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        data, message = path.read_bytes(), b""
        for block in range(0, len(data), BLOCK):
            at, end = max(block, HEADER.size), min(block + BLOCK, len(data))
            while at + HEADER.size <= end:
                _, size, part = HEADER.unpack_from(data, at)
                at += HEADER.size + size
                message += data[at - size : at]
                if part in (WHOLE, LAST):
                    found.append(Record.FromString(message))
                    message = b""
    return [getattr(record, kind) for record in found if record.HasField(kind)]


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def curve(run):
    return [row for row in (as_dict(record.item) for record in records(run, "history")) if "iteration" in row]


@pytest.fixture(autouse=True)
def _fresh_session():
    """W&B reads its environment once for a session."""
    wandb.teardown()
    yield
    wandb.teardown()


def test_a_run_has_its_config_curves_pictures_and_policies_but_no_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", MADE_UP_KEY)
    monkeypatch.setattr(training_run, "write_report", write_report)
    assert fit_command(*SHORT, "logger.project=2027", "logger.tags=[a]", "--out", tmp_path) == 0
    folder, run = RunFolder(tmp_path), records(tmp_path, "run")[0]

    assert (run.project, list(run.tags)) == ("2027", ["a"])
    assert as_dict(run.config.update).items() >= folder.config().plain().items()
    assert ("*", "env_steps") in [(metric.glob_name, metric.step_metric) for metric in records(tmp_path, "metric")]
    logged = curve(tmp_path)
    assert all(sent.items() >= row.items() for sent, row in zip(logged, folder.metrics(), strict=True))
    pictures = as_dict(records(tmp_path, "history")[-1].item)
    names = {key.split(".")[0] for key in pictures if key.startswith("plots/")}
    assert names and names == {f"plots/{path.stem}" for path in folder.plots.iterdir()}
    assert "policies.safetensors" in [file.path for record in records(tmp_path, "files") for file in record.files]
    (sent,) = tmp_path.glob("wandb/offline-run-*/files/policies.safetensors")
    assert not sent.is_symlink() and sent.read_bytes() == folder.policies_file.read_bytes()
    assert not list(Path(os.environ["WANDB_DATA_DIR"]).glob("artifacts/staging/*"))
    assert [record.exit_code for record in records(tmp_path, "exit")] == [0]

    wandb.teardown()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and MADE_UP_KEY.encode() in path.read_bytes()]


def test_a_resumed_run_keeps_its_id_and_repeats_no_row(tmp_path):
    """The first checkpoint is put back, as if the run had crashed after going further."""
    checkpoint = RunFolder(tmp_path).checkpoint_file
    assert fit_command(*SHORT, "--out", tmp_path) == 0
    early = checkpoint.read_bytes()
    for total in (6, 4, 8):
        checkpoint.write_bytes(early)
        assert fit_command("--resume", tmp_path, f"budget.iterations={total}") == 0
    assert {run.resume for run in records(tmp_path, "run")} == {True}
    assert len({run.run_id for run in records(tmp_path, "run")}) == 1
    assert [row["iteration"] for row in curve(tmp_path)] == [*range(1, 9)]
    assert [row["iteration"] for row in RunFolder(tmp_path).metrics()] == [*range(1, 9)]


def test_the_artifact_of_an_online_run_leaves_no_staged_copy(tmp_path):
    """The run is offline, and only told otherwise when it publishes."""
    assert fit_command(*SHORT, "logger=none", "--out", tmp_path) == 0
    folder = RunFolder(tmp_path)
    tracker = WandbTracker(folder, folder.config(), WandbSettings())
    tracker._offline = False
    tracker.publish()
    tracker.close(0)
    ((entry,),) = (artifact.manifest.contents for artifact in records(tmp_path, "artifact"))
    assert (entry.local_path, entry.size) == (str(folder.policies_file), folder.policies_file.stat().st_size)


def test_a_copy_is_a_new_run_and_a_moved_folder_is_not(tmp_path):
    assert fit_command(*SHORT, "--out", tmp_path / "run") == 0
    first = records(tmp_path / "run", "run")[0].run_id
    copy = shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=shutil.ignore_patterns("*-run*", "*.log"))
    assert fit_command("--resume", copy, "budget.iterations=4") == 0
    assert fit_command("--resume", moved := (tmp_path / "run").rename(tmp_path / "moved"), "budget.iterations=4") == 0
    assert {run.run_id for run in records(moved, "run")} == {first} != {run.run_id for run in records(copy, "run")}
    assert [row["iteration"] for row in curve(copy)] == [row["iteration"] for row in curve(moved)] == [1, 2, 3, 4]


@pytest.mark.parametrize("given, expected", [([], "theirs a b"), (["logger.project=p", "logger.tags=[c]"], "p c")])
def test_the_environment_names_what_the_config_does_not(given, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_PROJECT", "theirs")
    monkeypatch.setenv("WANDB_TAGS", "a,b")
    assert fit_command(*SHORT, *given, "--out", tmp_path) == 0
    run = records(tmp_path, "run")[0]
    assert [run.project, *run.tags] == expected.split()


def test_a_swept_group_keeps_its_settings(tmp_path, monkeypatch):
    (tmp_path / "swept.yaml").write_text("wandb_version: 1\nalgorithm: {value: map_elites}\n")
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_SWEEP_PARAM_PATH", str(tmp_path / "swept.yaml"))
    run = tmp_path / "run"
    assert fit_command(*SHORT, "--out", run) == 0
    updates = [records(run, "run")[0].config, *records(run, "config")]
    config = as_dict(item for update in updates for item in update.update)
    assert (config["algorithm"], config["algorithm.batch_size"]) == ("map_elites", 16)


def test_a_secret_reaches_no_file_and_sigterm_to_every_process_is_quiet(tmp_path):
    """A scheduler signals W&B's own process too. The folder's name stands for any secret on the command line."""
    arguments = (*DRIFT, "trainer.accelerator=cpu", "trainer.enable_progress_bar=false", "budget.iterations=1e6")
    secrets = ("task.kwargs.fuse=${oc.env:TOKEN}", f"--out={tmp_path}/on-the-command-line/../run")
    (tmp_path / "on-the-command-line").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "lit_qd", "fit", *arguments, *secrets],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TOKEN": MADE_UP_KEY},
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        wait_until(lambda: iterations(tmp_path / "run") or process.poll() is not None)
        services = [child for child in psutil.Process(process.pid).children() if "wandb" in child.name()]
        for each in (*services, process):
            each.send_signal(signal.SIGTERM)
        output = process.communicate(timeout=PATIENCE)[1]
    finally:
        process.kill()
    assert (len(services), process.returncode) == (1, 143), output
    # If W&B's process is gone before the last row, the run says so in a line.
    lines = [line for line in output.splitlines() if not line.startswith("warning: W&B failed")]
    assert [line.split()[0] for line in lines] == ["Run", "Stopped"], output
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert MADE_UP_KEY.encode() not in written and b"on-the-command-line" not in written


def test_a_run_that_began_without_wandb_sends_its_earlier_rows(tmp_path):
    assert fit_command(*SHORT, "logger=none", "--out", tmp_path) == 0
    assert not (tmp_path / "wandb").exists()
    assert fit_command("--resume", tmp_path, "logger=wandb", "budget.iterations=4") == 0
    assert [row["iteration"] for row in curve(tmp_path)] == [1, 2, 3, 4]


@pytest.mark.parametrize("call", ["init", "Run.log", "Run.save", "Run.finish"])
def test_no_failure_of_wandb_ends_the_run(call, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("the server is down")

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="the server is down") as caught:
        patch.setattr(f"wandb.{call}", fail)
        assert fit_command(*SHORT, "--out", tmp_path) == 0
    assert iterations(tmp_path) == 3 and RunFolder(tmp_path).finished
    assert sum("W&B failed" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize(
    "environment, netrc, saved, mode",
    [
        ({}, None, "", "offline"),
        ({"WANDB_API_KEY": MADE_UP_KEY}, None, "", "online"),
        ({"WANDB_API_KEY": MADE_UP_KEY, "WANDB_MODE": "disabled"}, None, "", "disabled"),
        ({}, "localhost:8080", "base_url = http://localhost:8080", "online"),
        ({}, "localhost:8080", "", "offline"),
        ({"WANDB_API_KEY": MADE_UP_KEY}, None, "mode = offline", "offline"),
    ],
)
def test_the_mode_is_online_only_for_a_user_who_is_logged_in(environment, netrc, saved, mode, tmp_path, monkeypatch):
    """It only reads files and variables: no run is started."""
    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_BASE_URL", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (environment | {"NETRC": tmp_path / "netrc", "WANDB_CONFIG_DIR": tmp_path}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "netrc").write_text(f"machine {netrc} login user password {MADE_UP_KEY}" if netrc else "")
    (tmp_path / "settings").write_text(f"[default]\n{saved}")
    assert wandb_mode() == mode
