"""W&B, through real offline runs that are read back from disk."""

import json
import struct

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from lit_qd.cli import training_run
from lit_qd.reports.report import write_report
from lit_qd.runs.folder import RunFolder
from lit_qd.training.tracking import wandb_mode
from tests.helpers import TINY
from tests.training.support import fit_command, iterations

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
    (artifact,) = records(tmp_path, "artifact")
    assert [(entry.path, entry.size) for entry in artifact.manifest.contents] == [
        ("policies.safetensors", folder.policies_file.stat().st_size)
    ]
    assert [record.exit_code for record in records(tmp_path, "exit")] == [0]

    wandb.teardown()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and MADE_UP_KEY.encode() in path.read_bytes()]


def test_a_resumed_run_keeps_its_id_and_repeats_no_row(tmp_path):
    """Case 19. The first checkpoint is put back, as if the run had crashed after going further."""
    checkpoint = RunFolder(tmp_path).checkpoint_file
    assert fit_command(*SHORT, "--out", tmp_path) == 0
    early = checkpoint.read_bytes()
    for total in (6, 4, 8):
        checkpoint.write_bytes(early)
        assert fit_command("--resume", tmp_path, f"budget.iterations={total}") == 0
    assert len({run.run_id for run in records(tmp_path, "run")}) == 1
    assert [row["iteration"] for row in curve(tmp_path)] == [*range(1, 9)]
    assert [row["iteration"] for row in RunFolder(tmp_path).metrics()] == [*range(1, 9)]


def test_a_run_that_began_without_wandb_sends_its_earlier_rows(tmp_path):
    assert fit_command(*SHORT, "logger=none", "--out", tmp_path) == 0
    assert not (tmp_path / "wandb").exists()
    assert fit_command("--resume", tmp_path, "logger=wandb", "budget.iterations=4") == 0
    assert [row["iteration"] for row in curve(tmp_path)] == [1, 2, 3, 4]


@pytest.mark.parametrize("call", ["init", "Run.log", "Run.log_artifact", "Run.finish"])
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
