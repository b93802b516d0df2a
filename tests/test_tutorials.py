"""Follows each tutorial from top to bottom in an empty folder."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from lit_qd.cli.main import main

PAGES = Path(__file__).parents[1] / "docs" / "tutorials"
TUTORIALS = sorted(set(PAGES.glob("*.md")) - {PAGES / "robot.md"})  # that one has a test of its own


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_tutorial(path, tmp_path, monkeypatch):
    """A block that starts with a file's name is that file. Other Python is run, and so is each command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("MUJOCO_GL", "")
    names = {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE):
        if file := re.match(r"# (\w+\.\w+)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            with monkeypatch.context() as script:
                script.syspath_prepend(tmp_path)
                exec(compile(code, path.name, "exec"), names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line)
                assert (program, main(words)) == ("lit-qd", 0), line
    assert names and list(Path("runs").glob("*/report.html"))
