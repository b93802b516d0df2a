"""Compare runs over seeds: curves, and a table with intervals."""

import os
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lit_qd.cli.arguments import output_folder
from lit_qd.cli.imports import heavy_imports
from lit_qd.errors import InputError
from lit_qd.reports.groups import Group, comparable_metrics, group_runs
from lit_qd.reports.tables import SCORES
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.checking import nearest


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", metavar="RUN_OR_FOLDER", help="runs, or folders with runs at any depth")
    parser.add_argument("--out", required=True, metavar="DIR", help="for table.md, table.csv and curves.png")
    parser.add_argument(
        "--against",
        choices=("env_steps", "evaluations", "seconds"),
        default="env_steps",
        help="the curves' x axis (default env_steps)",
    )
    parser.add_argument("--metrics", nargs="+", metavar="NAME", help="default: the main scores that the runs have")


def run(arguments: Namespace) -> None:
    out = output_folder(arguments.out)
    groups = group_runs(finished_runs(arguments.folders))
    metrics = comparable_metrics(groups, chosen_metrics(groups, arguments.metrics))

    with heavy_imports():
        from lit_qd.reports.comparison import draw_curves, write_tables
        from lit_qd.reports.figures import picture

    with picture(out / "curves.png") as figure:
        draw_curves(figure, groups, metrics, arguments.against)
    print(write_tables(groups, metrics, out))
    print(f"Wrote table.md, table.csv and curves.png in {out}.")


def finished_runs(folders: list[str]) -> list[RunFolder]:
    found: dict[Path, RunFolder] = {}
    for folder in folders:
        paths = []
        for place, inner, _ in os.walk(folder):
            if RunFolder(place).has_results:
                paths.append(Path(place))
                inner.clear()
        if not paths:
            raise InputError(f"There is no run in {folder}.")
        found |= {path.resolve(): RunFolder(path) for path in sorted(paths)}
    # A callback such as EarlyStopping can end a run before its budget is spent.
    runs = [run for run in found.values() if run.finished and (run.summary().get("budget_used") or 1) >= 1]
    if not runs:
        raise InputError("None of these runs has finished. `fit --resume RUN` continues one.")
    if unfinished := [str(run.path) for run in found.values() if run not in runs]:
        warnings.warn(f"Left out, as they have not finished: {', '.join(unfinished)}.", stacklevel=1)
    return runs


def chosen_metrics(groups: list[Group], wanted: list[str] | None) -> list[str]:
    summaries = [run.summary() for group in groups for run in group.runs]
    known = sorted({name for summary in summaries for name, value in summary.items() if not isinstance(value, str)})
    for name in wanted or ():
        if name not in known:
            raise InputError(f"No run has a metric named {name}. {nearest(name, known)}")
    return list(dict.fromkeys(wanted or [name for name in SCORES if name in known]))
