"""Find the policy that works in a changed task, in a few episodes."""

import hashlib
import re
import shlex
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lit_qd.cli.arguments import add_run, output_file, whole_number
from lit_qd.cli.imports import heavy_imports
from lit_qd.compose import parse_overrides, rejoined, with_changed_task
from lit_qd.errors import InputError, RunError
from lit_qd.reports.tables import number
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.json_text import as_json


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, plays=True)
    parser.add_argument(
        "--trials", type=whole_number(1), metavar="N", help="episodes for the search (default 12, or one a member)"
    )
    parser.add_argument(
        "--episodes",
        type=whole_number(0),
        metavar="N",
        help="on a noisy task, further ones that only score the chosen policy (default 10)",
    )
    parser.add_argument("--out", metavar="FILE.png", help="the picture of the search (default: in RUN/adaptations)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    folder, changes = RunFolder.open(arguments.folder), list(rejoined(arguments.overrides))
    config = with_changed_task(folder.trusted_config(arguments.trust), changes)
    out: Path | None = _picture_file(folder, changes) if arguments.out is None else output_file(arguments.out, ".png")

    with heavy_imports():
        from lit_qd.reports.adaptation import adapt, draw
        from lit_qd.runs.policies import load

    policies = load(folder.path)

    def show(count: int, member: int, fitness: float) -> None:
        if not arguments.json:
            heading = f"{'trial':>5}  {'policy':>6}  {'stored':>9}  {'return':>9}\n" * (count == 1)
            stored = number(float(policies.fitness[member]))
            print(f"{heading}{count:>5}  {member:>6}  {stored:>9}  {number(fitness):>9}", flush=True)

    found = adapt(config, policies, arguments.trials, arguments.episodes, arguments.seed, show)
    try:
        assert out is not None
        if arguments.out is None:
            folder.require_inside(out.parent)
        draw(policies, found, out)
    except (InputError, RunError) as error:
        # The trials may have been costly, so their result is still printed.
        warnings.warn(f"{error} Name another place for the picture with --out.", stacklevel=1)
        out = None

    member, label = ("--member", found.member), found.label
    commands = {
        "render": _command_line(
            "render", folder.path, *changes, *member, "--out", "adapted.gif", *["--trust"] * arguments.trust
        ),
        "export": _command_line("export", folder.path, *member, "--out", "adapted.onnx"),
    }
    if arguments.json:
        result = {"member": found.member, **label._asdict(), "trials": len(found.trials)}
        history = [trial._asdict() for trial in found.trials]
        print(as_json(result | {"history": history, "picture": out and str(out)} | commands))
        return
    first = found.trials[0]
    print(f"\nUse policy {found.member}. In this task it has {found.description}.")
    if first.member != found.member:
        print(f"The run's best, policy {first.member}, returned {number(first.fitness)} in its trial.")
    print(f"Picture: {out}\n" * bool(out) + f"Watch:   {commands['render']}\nExport:  {commands['export']}")


def _command_line(command: str, run: Path, *words: object) -> str:
    """To paste into a shell."""
    return shlex.join(["lit-qd", command, f"./{run}" if str(run).startswith("-") else str(run), *map(str, words)])


def _picture_file(folder: RunFolder, changes: list[str]) -> Path:
    """One for each change. Its values may be long or secret, so a digest stands for them."""
    keys = "-".join(key.rpartition(".")[2] for key, _ in parse_overrides(changes)) or "unchanged"
    digest = hashlib.sha256(repr(changes).encode()).hexdigest()[:6]
    return folder.path / "adaptations" / f"{re.sub(r'[^A-Za-z0-9_-]', '', keys):.60}-{digest}.png"
