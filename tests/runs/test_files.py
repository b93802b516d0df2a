"""Run folders that are damaged, foreign or someone else's."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
import yaml
from safetensors import safe_open
from safetensors.torch import save_file

import lit_qd
from lit_qd.errors import InputError
from lit_qd.runs.files import replacing
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import MetricsFile, read_metrics
from tests.helpers import TINY, fit
from tests.training.support import PLAIN, fit_command


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    fit(*TINY["pga_me"], *PLAIN, "budget.iterations=2", out=(path := tmp_path_factory.mktemp("original")))
    return path


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return RunFolder(shutil.copytree(original, tmp_path / "run"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("[!.]*") if path.is_file()}


def refusal(run, capsys, *arguments):
    """The message of a resume that is refused and changes no file."""
    before = contents(run)
    assert fit_command("--resume", run.path, "budget.iterations=3", *arguments) == 2
    assert contents(run) == before
    return capsys.readouterr().err


def edit_config(run, part, **values):
    config = yaml.safe_load(run.config_file.read_text())
    (config[part] if part else config).update(values)
    run.config_file.write_text(yaml.safe_dump(config))


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip_a_weight(path):
    data = bytearray(path.read_bytes())
    data[data.index(torch.load(path)["state_dict"]["critic.weights"].numpy().tobytes())] ^= 1
    path.write_bytes(data)


def edited(change):
    def edit(path):
        change(checkpoint := torch.load(path))
        torch.save(checkpoint, path)

    return edit


@pytest.mark.parametrize(
    "spoil, words",
    [
        (truncate, "truncated"),
        (flip_a_weight, "damaged"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: torch.save({"state_dict": {}}, path), "not written by lit_qd"),
        (lambda path: torch.save(torch.zeros(1), path), "not written by lit_qd"),
        (edited(lambda saved: saved["lit_qd"].update(format_version=99)), "format version 99, newer"),
        (edited(lambda saved: saved["lit_qd"].update(ranks=2)), "saved by 2 rank(s)"),
        (edited(lambda saved: saved["lit_qd"].update(replays=[])), "does not fit"),
        (edited(lambda saved: saved["state_dict"].pop("critic.weights")), "does not fit"),
        (edited(lambda saved: saved.update(extra=Payload())), "objects other than tensors"),
    ],
)
def test_a_bad_checkpoint_is_named(spoil, words, run, capsys):
    spoil(run.checkpoint_file)
    message = refusal(run, capsys)
    assert words in message and "last.ckpt" in message
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "part, values, words",
    [
        ("algorithm", {"hidden": [9]}, "algorithm.hidden was [8] and is now [9]"),
        ("archive", {"shape": [5, 5]}, "archive.shape was None"),
        (None, {"seed": 4}, "seed was 0 and is now 4"),
        (None, {"algorithm": {"name": "map_elites"}}, "algorithm.name was 'pga_me'"),
        (None, {"from_the_future": 1}, "not a config that this lit_qd can read"),
    ],
)
def test_a_checkpoint_must_match_its_config(part, values, words, run, capsys):
    edit_config(run, part, **values)
    assert words in refusal(run, capsys)


@pytest.mark.parametrize(
    "argument, words",
    [("seed=1", "seed cannot change"), ("trainer.devices=2", "trained with 1 rank(s)"), ("--out=x", "takes no --out")],
)
def test_what_cannot_change_on_resuming(argument, words, run, capsys):
    assert words in refusal(run, capsys, argument)


def test_a_damaged_metrics_file_is_named(run, capsys):
    run.metrics_file.write_text("step,loss\n1,2\n")
    assert "metrics.csv" in refusal(run, capsys)


def test_code_that_a_run_names_needs_trust(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "their_code.py").write_text("def vary(parents, partners):\n    return (parents + partners) / 2\n")
    run = RunFolder(tmp_path / "run")
    fit(*TINY["map_elites"], *PLAIN, "algorithm.variation=their_code.vary", "budget.iterations=2", out=run.path)
    del sys.modules["their_code"]

    assert "their_code.vary. If you trust it, add --trust" in refusal(run, capsys)
    with pytest.raises(InputError, match="--trust"):
        lit_qd.resume(run.path)
    assert len(lit_qd.load(run.path)) and "their_code" not in sys.modules
    assert lit_qd.resume(run.path, trust=True).counters.iteration == 2


def test_nothing_in_a_runs_config_is_resolved(run, monkeypatch, capsys):
    monkeypatch.setenv("SECRET", "hunter2")
    edit_config(run, "logger", name="wandb", project="${oc.env:SECRET}")
    configs = (
        run.config(),
        lit_qd.configure(run.config_file),
        lit_qd.configure(run.path),
        lit_qd.resume(run.path).config,
    )
    assert {config.logger.project for config in configs} == {"${oc.env:SECRET}"}
    Path("mine.yaml").write_text("defaults: [run/config]")
    with pytest.raises(InputError, match="belongs to a run"):
        lit_qd.configure("mine.yaml")

    edit_config(run, "task", _target_="pathlib.Path.touch", self="ran")
    assert "Unknown key task._target_" in refusal(run, capsys, "--trust")
    assert not Path("ran").exists()


def resaved(tensors=None, **header):
    def edit(path):
        with safe_open(path, "pt") as file:
            content, saved = json.loads(file.metadata()["lit_qd"]), file.get_tensors()
        save_file(saved | (tensors or {}), "edited", {"lit_qd": json.dumps(content | header)})
        Path("edited").replace(path)

    return edit


@pytest.mark.parametrize(
    "spoil, words",
    [
        (truncate, "truncated"),
        (Path.unlink, "does not exist"),
        (lambda path: torch.save(Payload(), path), "not a policies file"),
        (lambda path: save_file({"weight": torch.zeros(1)}, path), "not written by lit_qd"),
        (resaved(format_version=99), "format version 99, newer"),
        (resaved(mlp={"sizes": [2, 10**9, 2]}), "shapes"),
        (resaved(actions={"size": 7}), "shapes"),
        (resaved(kind="other"), "damaged"),
        (resaved({"fitness": torch.zeros(())}), "shapes"),
    ],
)
def test_a_bad_policies_file_is_named(spoil, words, run):
    spoil(run.policies_file)
    with pytest.raises(InputError, match=f"policies.safetensors .*{words}"):
        lit_qd.load(run.path)
    assert not Path("ran").exists()


def test_a_write_that_fails_keeps_the_old_file_and_follows_no_link(tmp_path):
    path, outside = tmp_path / "file", tmp_path / "outside"
    path.write_text("old"), outside.write_text("mine")
    (tmp_path / ".file.partial").symlink_to(outside)
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"file": "old", "outside": "mine"}


def test_metrics_keep_every_digit_and_take_late_columns(tmp_path):
    rows = [{"iteration": 1, "steps": 10**17 + 1}, {"iteration": 2, "late": -0.1 - 0.2}, {"iteration": 3, "steps": 0}]
    file = MetricsFile(tmp_path / "metrics.csv", 0)
    for row in rows:
        file.append(row)
    assert read_metrics(file.path) == rows
    assert read_metrics(MetricsFile(file.path, 2).path) == rows[:2]
