"""Finished runs, grouped by what differs in their configs. No torch."""

import warnings
from dataclasses import dataclass
from typing import Any

from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config
from lit_qd.settings.qd import GRID_SIDE
from lit_qd.settings.tasks import UserTaskSettings
from lit_qd.settings.yaml_text import dump_yaml

INCIDENTAL = (
    "logger.",
    "checkpoint.",
    "replay.",
    "horizon_changes",
    "task.workers",
    "trainer.threads",
    "trainer.enable_progress_bar",
    "trainer.profiler",
)
"""Keys, or their beginnings, that do not tell one experiment from another."""
NAMES_FIRST = ("algorithm.name", "learner.name")
UNLIKE = {"task.offset": "QD-score offsets", "task.": "tasks", "archive.": "grids"}


@dataclass
class Group:
    """Runs that differ only in their seeds."""

    values: dict[str, Any]
    """What tells it from the other groups."""
    runs: list[RunFolder]


def experiment_keys(config: Config) -> dict[str, Any]:
    """Dotted keys, with their values."""
    data = config.plain()
    # Schedules that ran over something other than the budget make another experiment.
    horizon = config.horizon or config.budget
    data["horizon"] = None if horizon == config.budget else value_text(horizon.model_dump(exclude_none=True))
    return {key: value for key, value in _flat(data).items() if not key.startswith(INCIDENTAL)}


def same(first: dict[str, Any], second: dict[str, Any], key: str) -> bool:
    """A key that is null differs from one that is absent, and NaN is the same as NaN."""
    return first.get(key, ...) == second.get(key, ...) or shown(first, key) == shown(second, key)


def shown(config: dict[str, Any], key: str) -> str:
    return dump_yaml(config[key], one_line=True) if key in config else "not set"


def _flat(data: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in data.items():
        name = prefix + (key if isinstance(key, str) and key.isidentifier() else dump_yaml(key, one_line=True))
        flat |= (
            _flat(value, f"{name}.") if isinstance(value, dict) and (value or name.count(".") < 2) else {name: value}
        )
    return flat


def value_text(value: Any) -> str:
    """As it would be typed in an override."""
    return value if isinstance(value, str) else dump_yaml(value, one_line=True)


def group_runs(runs: list[RunFolder]) -> list[Group]:
    whole = [run.config() for run in runs]
    if len(runs) > 1 and (unseen := dict.fromkeys(text for config in whole for text in config.references)):
        warnings.warn(f"No run records {', '.join(unseen)}, so all are taken to have had one value.", stacklevel=1)
    configs = _without_seeds(
        [experiment_keys(config) | run.model_identity() for run, config in zip(runs, whole, strict=True)]
    )
    if len({config.seed for config in whole}) > 1 and isinstance(whole[0].task, UserTaskSettings):
        # An environment that does not repeat itself measures another offset each time. See `comparable_metrics`.
        configs = [config | {"task.offset": None} for config in configs]
    _require_comparable(runs, configs)
    # A key that only one of the algorithms has is no news beside the algorithm's name.
    keys = dict.fromkeys([*NAMES_FIRST, *(key for config in configs for key in config)])
    kinds: dict[str, list[dict[str, Any]]] = {}
    for config in configs:
        kinds.setdefault(repr([config.get(key) for key in NAMES_FIRST]), []).append(config)
    differing = [
        key
        for key in keys
        if len({repr(config[key]) for config in configs if key in config}) > 1
        or any(len({key in config for config in kind}) > 1 for kind in kinds.values())
    ]
    groups: dict[str, Group] = {}
    for run, config in zip(runs, configs, strict=True):
        values = {key: config[key] for key in differing or NAMES_FIRST[:1] if key in config}
        groups.setdefault(repr(values), Group(values, [])).runs.append(run)
    return sorted(groups.values(), key=lambda group: [sort_key(value) for value in group.values.values()])


def comparable_metrics(groups: list[Group], metrics: list[str]) -> list[str]:
    """Without those that depend on the offset, if the runs have different ones."""
    offsets = {run.config().task.offset for group in groups for run in group.runs}
    unlike = [name for name in metrics if len(offsets) > 1 and name.endswith(("qd_score", "share_at_zero"))]
    cause = (
        f"{', '.join(unlike)} cannot be compared, as the runs have different offsets. Give all runs one task.offset."
    )
    if unlike and unlike == metrics:
        raise InputError(cause)
    if unlike:
        warnings.warn(cause, stacklevel=1)
    return [name for name in metrics if name not in unlike]


def _without_seeds(configs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An argument of the task that was given as `${seed}` is a seed too."""
    arguments = [key for key in configs[0] if key.startswith("task.kwargs.")]
    seeds = {"seed", *(key for key in arguments if all(config.get(key) == config["seed"] for config in configs))}
    return [{key: value for key, value in config.items() if key not in seeds} for config in configs]


def sort_key(value: Any) -> tuple[int, float, str]:
    return (0, value, "") if isinstance(value, int | float) else (1, 0, value_text(value))


def _require_comparable(runs: list[RunFolder], configs: list[dict[str, Any]]) -> None:
    usual = ([GRID_SIDE], [GRID_SIDE] * 2)  # what a shape that is left out means
    configs = [config | {"archive.shape": None} if config["archive.shape"] in usual else config for config in configs]
    first = configs[0]
    for run, config in zip(runs, configs, strict=True):
        keys = [key for key in first | config if key.startswith(tuple(UNLIKE)) and not key.startswith("archive.replay")]
        # Another task brings another offset, and the task is then the cause to name.
        for key in sorted(keys, key=lambda key: key == "task.offset"):
            if not same(first, config, key):
                what = next(what for start, what in UNLIKE.items() if key.startswith(start))
                raise InputError(
                    f"Scores on different {what} cannot be compared: {key} is {shown(first, key)} in "
                    f"{runs[0].path}, and {shown(config, key)} in {run.path}."
                )


def labels(groups: list[Group]) -> list[str]:
    """Short names for a legend: only as many keys as it takes to tell the groups apart."""
    parts: list[list[str]] = [[] for _ in groups]
    for key in dict.fromkeys(key for group in groups for key in group.values):
        prefix = "" if key in NAMES_FIRST else f"{key.removeprefix('algorithm.')}="
        longer = [
            [*own, prefix + value_text(group.values[key])] if key in group.values else own
            for own, group in zip(parts, groups, strict=True)
        ]
        if not any(parts) or len(set(map(tuple, longer))) > len(set(map(tuple, parts))):
            parts = longer
    return [" ".join(own) for own in parts]
