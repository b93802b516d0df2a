"""Follows docs/tutorials/robot.md, and renews its pictures and its output. Usage: python -m bench.robot_tutorial

Further words go to `fit`, as in `budget.minutes=1`.
"""

import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from PIL import Image, ImageSequence

from lit_qd.cli.main import main

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tutorials" / "robot.md"
IMAGES = PAGE.parents[1] / "images"
CLIP_BOX, CLIP_FRAMES, CLIP_COLOURS = (100, 110, 380, 290), 50, 16


def follow(further):
    """In the working folder, with `further[command]` after each command. Gives what `adapt` printed."""
    printed = ""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE):
        if file := re.match(r"(?:#|<!--) (\w+\.\w+)", code):
            Path(file[1]).write_text(code)
        for line in code.splitlines() if language == "bash" else ():
            if "--member" in line:
                line = with_chosen(line, printed)
                assert line in printed, f"adapt did not print {line}"
            program, command, *words = shlex.split(line)
            with redirect_stdout(io.StringIO()) as output:
                assert (program, main([command, *words, *further.get(command, ())])) == ("lit-qd", 0), line
            print(f"$ {line}\n{output.getvalue()}", flush=True)
            printed = output.getvalue() if command == "adapt" else printed
    return printed


def with_chosen(text, printed):
    return re.sub(r"--member \d+", re.search(r"--member \d+", printed)[0], text)


def shrink(clip, path):
    """The middle of its first seconds, small enough for a repository."""
    with Image.open(clip) as film:
        frames = [frame.convert("RGB").crop(CLIP_BOX) for frame in ImageSequence.Iterator(film)][:CLIP_FRAMES]
        palette = frames[0].quantize(CLIP_COLOURS, Image.Quantize.MAXCOVERAGE)
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
        first.save(path, save_all=True, append_images=rest, duration=film.info["duration"], loop=0)


if __name__ == "__main__":
    os.environ.setdefault("MUJOCO_GL", "egl")  # `fit` imports MuJoCo before `render` could choose
    folder = tempfile.mkdtemp(prefix="robot_tutorial")
    with chdir(folder):
        printed = follow({"fit": sys.argv[1:]})
        shutil.copy("runs/spider/plots/archive.png", IMAGES / "robot_archive.png")
        shutil.copy("search.png", IMAGES / "robot_search.png")
        for name in ("healthy", "damaged", "adapted"):
            shrink(f"{name}.gif", IMAGES / f"robot_{name}.gif")
    page = re.sub(r"(?s)```text\n.*?```", lambda _: f"```text\n{printed}```", PAGE.read_text())
    PAGE.write_text(with_chosen(page, printed))
    print(f"The runs are in {folder}.")
