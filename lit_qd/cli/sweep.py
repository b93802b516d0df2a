"""Run a W&B sweep file on this machine, with no account."""

import hashlib
import re
import sys
import warnings
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lit_qd.cli import fit
from lit_qd.cli.arguments import output_folder, whole_number
from lit_qd.cli.jobs import Job, run_jobs
from lit_qd.cli.sweep_file import ARGUMENTS, Point, SweepFile, read_sweep
from lit_qd.compose import configure, parse_overrides
from lit_qd.errors import InputError
from lit_qd.machine import usable_cores
from lit_qd.reports.groups import Group, comparable_metrics, experiment_keys, same, shown
from lit_qd.reports.tables import SCORES
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config
from lit_qd.settings.yaml_text import dump_yaml

DEFAULT_JOBS = 4
LONGEST_NAME = 120


@dataclass
class Trial:
    point: Point
    folder: RunFolder
    arguments: list[str]
    """Of a fresh `fit`."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="SWEEP.yaml", help="a grid or random sweep, as `wandb sweep` takes it")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="for every run; a swept key stays fixed")
    parser.add_argument("--out", required=True, metavar="DIR", help="for the runs; name it again to continue")
    count = whole_number(1)
    parser.add_argument("--jobs", type=count, metavar="N", help="runs at a time (default: the cores, up to 4)")
    parser.add_argument("--count", type=count, metavar="N", help="the most runs (default: the file's run_cap)")
    parser.add_argument("--seed", type=whole_number(0), default=0, metavar="N", help="of a random search's draws")


def run(arguments: Namespace) -> int:
    sweep, out = read_sweep(Path(arguments.file)), output_folder(arguments.out)
    pinned = {key for key, _ in parse_overrides(arguments.overrides)}
    trials = _trials(sweep, sweep.points(pinned, arguments.count, arguments.seed), arguments.overrides, out)
    jobs = _jobs(trials, out / "logs")
    done = sum(trial.folder.finished for trial in trials)
    print(f"{len(trials)} runs: {done} finished, {len(jobs)} to do. Logs: {out / 'logs'}", file=sys.stderr)

    def on_end(job: Job, status: int) -> None:
        last_line = job.log.read_text(errors="replace").strip().rpartition("\n")[2]
        print(f"{job.log.stem}: {f'failed ({status}): {last_line}' if status else 'done'}", file=sys.stderr)

    if stopped_by := run_jobs(jobs, arguments.jobs or min(usable_cores(), DEFAULT_JOBS), on_end):
        print("Stopped. The same command continues the sweep.", file=sys.stderr)
        return 128 + stopped_by
    if finished := [trial for trial in trials if trial.folder.finished]:
        _summarise(sweep, trials, out)
    if len(finished) < len(trials):
        print(f"error: {len(trials) - len(finished)} of {len(trials)} runs failed.", file=sys.stderr)
    return int(len(finished) < len(trials))


def _trials(sweep: SweepFile, points: list[Point], overrides: list[str], out: Path) -> list[Trial]:
    words, trials = sweep.fit_arguments(), {}
    mark = words.index(ARGUMENTS)
    for point in points:
        own = [_override(key, value) for key, value in point.items()]
        name = _folder_name(",".join(own))
        trials[name] = Trial(point, RunFolder(out / name), [*words[:mark], *own, *words[mark + 1 :], *overrides])
    return list(trials.values())


def _override(key: str, value: Any) -> str:
    """As `wandb agent` writes it, unless that would be read as another value, such as the text "1e3" or `.inf`."""
    with suppress(InputError):
        if repr(parse_overrides([f"{key}={value}"])[0][1]) == repr(value):
            return f"{key}={value}"
    return f"{key}={dump_yaml(value, one_line=True)}"


def _folder_name(text: str) -> str:
    safe = re.sub(r"^\W|[^\w.,=+-]", "_", text, flags=re.ASCII)[:LONGEST_NAME]
    return safe if text and safe == text else f"{safe or 'run'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def _config(trial: Trial) -> Config:
    parser = ArgumentParser("fit")
    fit.add_arguments(parser)
    given = parser.parse_intermixed_args(trial.arguments)
    if given.out or given.resume:
        raise InputError("A sweep's command takes no --out or --resume: each run has a folder of its own.")
    return configure(given.config, *given.overrides, trust=given.trust)


def _jobs(trials: list[Trial], logs: Path) -> list[Job]:
    """Checks every config before any run starts. A bad one fails alone, unless all are bad."""
    jobs, refused = [], {}
    for trial in trials:
        folder, path = trial.folder, str(trial.folder.path.resolve())
        try:
            config = _config(trial)
        except InputError as error:
            refused[folder.path.name] = error
            continue
        arguments = ["fit", *trial.arguments, "--out", path]
        if folder.config_file.exists():
            _require_same(folder, config)
            arguments = ["fit", "--resume", path, "--trust"]  # It names only the code that the user just named.
        if not folder.finished:
            jobs.append(Job(arguments, logs / f"{folder.path.name}.log", config.trainer.local_ranks))
    if len(refused) == len(trials):
        raise next(iter(refused.values()))
    for name, reason in refused.items():
        print(f"{name}: failed: {reason}", file=sys.stderr)
    return jobs


def _require_same(folder: RunFolder, config: Config) -> None:
    saved, wanted = experiment_keys(folder.config()), experiment_keys(config)
    if config.task.offset is None:
        saved["task.offset"] = None  # measured when the run began
    if config.trainer.precision == "auto":
        saved["trainer.precision"] = "auto"  # and this was settled then
    for key in saved | wanted:
        if not same(saved, wanted, key):
            raise InputError(
                f"{folder.path} has {key}={shown(saved, key)}, and this sweep asks for "
                f"{shown(wanted, key)}. Choose another --out."
            )


def _summarise(sweep: SweepFile, trials: list[Trial], out: Path) -> None:
    from lit_qd.reports.comparison import draw_heat_map, final_scores, write_tables
    from lit_qd.reports.figures import picture

    varied = [key for key in trials[0].point if key != "seed" and len({repr(each.point[key]) for each in trials}) > 1]
    by_values: dict[str, Group] = {}
    for trial in trials:
        values = {key: trial.point[key] for key in varied}
        group = by_values.setdefault(repr(values), Group(values, []))
        if trial.folder.finished:
            group.runs.append(trial.folder)
    groups = list(by_values.values())
    logged = {name for group in groups for run in group.runs for name in run.summary()}
    if sweep.metric and sweep.metric.name not in logged:
        warnings.warn(f"No run logged the sweep's metric, {sweep.metric.name}.", stacklevel=1)
    wanted = dict.fromkeys([sweep.metric.name, *SCORES] if sweep.metric else SCORES)
    metrics = comparable_metrics(groups, [name for name in wanted if name in logged])[:3]

    if len(varied) == 2:
        with picture(out / "heat_map.png") as figure:
            draw_heat_map(figure, groups, metrics[0])
    sign = 1 if sweep.metric and sweep.metric.name in metrics and sweep.metric.goal == "minimize" else -1

    def rank(group: Group) -> list[tuple[bool, float]]:
        return [(score.median is None, sign * (score.median or 0)) for score in final_scores(group, metrics[:1])]

    print(write_tables(sorted(groups, key=rank), metrics, out))
    print(f"Wrote table.md, table.csv{' and heat_map.png' * (len(varied) == 2)} in {out}.")
