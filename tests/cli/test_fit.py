import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from lit_qd.cli import training_run
from lit_qd.cli.main import main
from lit_qd.runs.folder import RunFolder
from tests.training.support import PLAIN, fit_command, no_report, outcome

SHORT = ("--config", "map_elites_point_maze", "algorithm.batch_size=8", "task.episode_length=9", "budget.iterations=3")


def test_mistakes_and_lists_need_no_heavy_import(tmp_path):
    code = """
import sys
from lit_qd.cli.main import main
print(main(["fit", "--config", "gda_qd_point_maze", "sede=1"]), main(["fit", "--resume", "none"]), file=sys.stderr)
main(["list"])
sys.exit(str({"torch", "lightning", "wandb", "matplotlib", "gymnasium"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr.splitlines() == [
        "error: Unknown key sede. Did you mean seed?",
        "error: none is not a run folder: it has no config.yaml.",
        "2 2",
        "set()",
    ]
    assert not list(tmp_path.iterdir())


def test_list_shows_presets_and_groups(capsys):
    assert main(["list"]) == 0
    assert {"gda_qd_point_maze", "p3s", "td3", "ant_trap"} <= set(capsys.readouterr().out.split())


def test_the_same_command_in_the_same_second_gives_two_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training_run, "write_report", no_report)
    monkeypatch.setattr("time.strftime", lambda *_: "noon")
    assert [fit_command(*SHORT, *PLAIN) for _ in range(2)] == [0, 0]
    first, second = sorted(Path("runs/map_elites_point_maze").iterdir())
    assert (first.name, second.name) == ("noon-seed0", "noon-seed0-2")
    assert outcome(first) == outcome(second)


def test_a_folder_that_holds_anything_is_not_used(tmp_path, capsys):
    (tmp_path / "notes.txt").touch()
    assert fit_command(*SHORT, "--out", tmp_path) == 2
    assert "already exists" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_run_in_a_terminal_shows_a_bar_and_no_warning(tmp_path):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "lit_qd", "fit", *SHORT, "trainer.accelerator=cpu", "--out", "my run"],
        cwd=tmp_path,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": "1"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux ends a terminal's output
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.wait() == 0

    lines = [line.rpartition("\r")[2].removeprefix("\x1b[?25h") for line in shown.decode().strip().split("\r\n")]
    assert [line.split()[0] for line in lines[:1] + lines[2:]] == [
        "Run",
        "Policies:",
        "Pictures:",
        "Report:",
        "qd_score",
    ]
    assert all(word in lines[1] for word in ("100%", "left", "steps/s", "qd_score"))
    folder = RunFolder(tmp_path / "my run")
    assert folder.report_file.exists() and {"device", "version_torch", "qd_score"} <= folder.summary().keys()
