"""Record one episode of one policy as a GIF or MP4."""

import os
import sys
from argparse import ArgumentParser, Namespace

from lit_qd.cli.arguments import add_policy_choice, add_run, chosen_index, output_file
from lit_qd.cli.imports import heavy_imports
from lit_qd.compose import with_changed_task
from lit_qd.reports.tables import number
from lit_qd.runs.folder import RunFolder


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, plays=True)
    add_policy_choice(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="a .gif or .mp4 file")
    parser.add_argument("--path", action="store_true", help="draw the path in 2-D, even if the task has a renderer")


def run(arguments: Namespace) -> None:
    folder, out = RunFolder.open(arguments.folder), output_file(arguments.out, ".gif", ".mp4")
    config = with_changed_task(folder.trusted_config(arguments.trust), arguments.overrides)
    if sys.platform == "linux" and not arguments.path:
        # MuJoCo reads this when it is first imported, and its own default needs a display.
        os.environ.setdefault("MUJOCO_GL", "egl")

    with heavy_imports():
        from lit_qd.reports.video import record, save
        from lit_qd.runs.policies import load

    policies = load(folder.path)
    index = chosen_index(arguments, policies)
    clip = record(config, policies, index, arguments.seed, arguments.path)
    save(clip, out)
    print(f"Wrote {out}: policy {index}, {clip.steps:,} steps, return {number(clip.episode_return)}.")
    print(f"{'In the unchanged task, the' if arguments.overrides else 'The'} policy has {policies.label(index)}.")
