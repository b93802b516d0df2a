"""Builds a config from a preset or a file, and `key=value` overrides.

Hydra composes the groups. Files are layered here, since Hydra keeps a replaced choice's keys, even those that the new
choice refuses.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lit_qd.config_files import CONFIGS, ConfigFiles, find, options
from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.checking import check, nearest
from lit_qd.settings.config import RESUMABLE_KEYS, Config, plain_data
from lit_qd.settings.interpolation import as_written, interpolated, is_reference
from lit_qd.settings.keys import GROUPS, HYDRA_GROUPS, SECTIONS, TEXT_KEYS, Data, assigned, choices, models_in, nested
from lit_qd.settings.qd import BatchSettings
from lit_qd.settings.tasks import TaskSettings
from lit_qd.settings.user_modules import serve
from lit_qd.settings.yaml_text import parse_yaml

Pairs = list[tuple[str, Any]]
CARRIED_TO_CUSTOM = {"members", "hidden", "batch_size"}


def configure(source: str | Path | None = None, *overrides: str, trust: bool = False) -> Config:
    """The checked config of a preset's name or a YAML file, with overrides as on the command line.

    `trust` lets a run's config read the environment.
    """
    pairs, reader = parse_overrides(overrides), ConfigFiles()
    data: Data = {"seed": Config.model_fields["seed"].default}  # for `${seed}`
    folder = CONFIGS
    if source is not None:
        path = find(str(source), Path())
        data |= _load(path, reader, trust)
        folder = CONFIGS if RunFolder.owning(path) else path.parent
    for name in [value for key, value in pairs if key == "experiment"][-1:]:
        data = _overlay(data, _load(find(f"experiment/{name}", folder), reader, trust))
    config = check(interpolated(_overridden(data, [pair for pair in pairs if pair[0] != "experiment"], folder, reader)))
    serve(config.user_code)
    return config


def resumed_config(folder: RunFolder, overrides: Sequence[str], trust: bool) -> Config:
    saved, pairs = folder.trusted_config(trust), parse_overrides(overrides)
    for key, _ in pairs:
        if key.split(".")[0] not in RESUMABLE_KEYS:
            raise InputError(f"{key} cannot change on resuming; only {', '.join(RESUMABLE_KEYS)} can.")
    kept = {"horizon": saved.horizon, "horizon_changes": saved.horizon_changes}
    config = with_values(saved.plain(), pairs).model_copy(update=kept | {"task": saved.task})
    if config.trainer.ranks != saved.trainer.ranks:
        raise InputError(
            f"{folder.path} was trained with {saved.trainer.ranks} rank(s), and cannot resume with "
            f"{config.trainer.ranks}: each rank has its own data."
        )
    return config


def with_changed_task(trained: Config, overrides: Sequence[str]) -> Config:
    """For playing a run's policies. Code that an override names is the user's own, and needs no trust."""
    pairs = parse_overrides(overrides)
    for key, _ in pairs:
        if key.split(".")[0] != "task":
            hint = f"Did you mean task.{key}?" if key.split(".")[0] in type(trained.task).model_fields else ""
            raise InputError(f"Only task.KEY=VALUE can change for a trained run, not {key}. {hint}".strip())
    if not pairs:
        return trained
    config = with_values(trained.plain(), pairs)
    serve(config.user_code)
    return config


def with_values(plain: Data, pairs: Pairs) -> Config:
    """Applies overrides to what `Config.plain` gave, and checks the result."""
    return check(interpolated(_overridden(as_written(plain), pairs, CONFIGS, ConfigFiles())))


def parse_overrides(overrides: Sequence[str]) -> Pairs:
    pairs = []
    for override in rejoined(overrides):
        key, equals, text = override.lstrip("+").partition("=")
        if not (key and equals):
            raise InputError(f"Expected key=value, got {override!r}.")
        if text == "None":  # as a W&B agent writes a missing value
            value = None
        elif key == "init" and text not in ("", "null") and text[0] not in "'\"":
            value = text  # A path may hold anything.
        elif text.startswith(("#", "*", "@", "%")) or (" #" in text and text[0] not in "[{'\""):
            value = text  # A colour or a pattern is no comment or alias.
        else:
            value = parse_yaml(text.encode(errors="surrogateescape"), key, TEXT_KEYS, key)
        pairs.append((key, nested(value, key, key) if key in SECTIONS and isinstance(value, dict) else value))
    return pairs


def rejoined(words: Sequence[str]) -> Iterator[str]:
    """A shell splits `key={hip: 0}` at its space, unless it is quoted."""
    rest = list(words)
    while rest:
        word = rest.pop(0)
        while rest and "=" not in rest[0] and _is_open(word.partition("=")[2]):
            word += f" {rest.pop(0)}"
        yield word


def _is_open(text: str) -> bool:
    return text.startswith(("{", "[")) and sum(map(text.count, "{[")) > sum(map(text.count, "}]"))


def _load(path: Path, reader: ConfigFiles, trust: bool, is_base: bool = False) -> Data:
    """The files that `defaults` names, then its groups, then the file's own keys: each laid over the last."""
    if run := RunFolder.owning(path):
        return _saved(run, trust, is_base)
    own = reader.read(path)
    if isinstance(task := own.get("task"), dict) and "xml" in task:
        own["task"] = task | {"xml": _beside(path, task["xml"])}
    if "init" in own:
        own["init"] = _beside(path, own["init"])
    bases, groups = _defaults(own.pop("defaults", None) or [], path)
    data: Data = {}
    for base in bases:
        data = _overlay(data, _load(find(base, path.parent), reader, trust, is_base=True))
    chosen, values = _split_choices(list(own.items()))
    return _overlay(_overlay(data, _chosen(groups | chosen, path.parent, reader)), dict(values))


def _beside(file: Path, name: Any) -> Any:
    """A path in a config file is looked for beside that file, and otherwise from the working folder."""
    is_there = isinstance(name, str) and name and os.path.exists(file.parent / name)  # noqa: PTH110 (never raises)
    return str(file.parent / name) if is_there else name


def _saved(run: RunFolder, trust: bool, is_base: bool) -> Data:
    """A run may be someone else's, so its text stays text. Only `trust` lets its kwargs read the environment."""
    data = run.config_data()
    task = data.get("task")
    if not trust and is_reference(str(data if is_base else isinstance(task, dict) and task.get("kwargs"))):
        raise InputError(
            f"{run.config_file} belongs to a run, and reads the environment. If you trust it, add --trust."
        )
    return as_written(data)


def _defaults(entries: Any, path: Path) -> tuple[list[str], Data]:
    """The files and presets to build on, and each group's choice."""
    if not (isinstance(entries, list) and all(isinstance(entry, str | dict) for entry in entries)):
        raise InputError(f"{path}: defaults should be a list, with entries such as `- algorithm: gda_qd`.")
    bases, groups = [], {}
    for entry in entries:
        if isinstance(entry, str):
            bases += [entry] * (entry != "_self_")
            continue
        for key, name in entry.items():
            groups[str(key).removeprefix("override ").lstrip("/")] = name
            if (preset := groups.pop("experiment", None)) is not None:
                bases.append(f"experiment/{preset}")
    return bases, groups


def _overridden(data: Data, pairs: Pairs, folder: Path, reader: ConfigFiles) -> Data:
    """Groups first, so that the order of the overrides does not matter."""
    chosen, values = _split_choices(pairs)
    data = _overlay(data, _chosen(chosen, folder, reader))
    if any(key.split(".")[0] == "budget" for key, _ in values):
        data = _overlay(data, {"budget": {}})
    for index, (key, value) in enumerate(values):
        # A mapping replaces a file's, but not the keys that were typed before it.
        if isinstance(value, dict):
            earlier: Data = {}
            for name, item in values[:index]:
                if name.startswith(f"{key}."):
                    earlier = assigned(earlier, name.removeprefix(f"{key}."), item)
            value = _merged(earlier, value)
        data = assigned(data, key, value)
    return data


def _split_choices(pairs: Pairs) -> tuple[Data, Pairs]:
    """`algorithm=p3s` and `algorithm.name=p3s` choose a group. The rest set values."""
    chosen, values = {}, []
    for key, value in pairs:
        group = key.removesuffix(".name")
        if group in HYDRA_GROUPS and isinstance(value, str):
            chosen[group] = value
        elif key == "logger" and not value:
            chosen[key] = "none"
        else:
            values.append((key, value))
    return chosen, values


def _chosen(groups: Data, folder: Path, reader: ConfigFiles) -> Data:
    """The chosen file of each Hydra group, from lit_qd's configs or from `folder`."""
    names = {group: str(name) for group, name in groups.items() if name is not None}
    if not names:
        return groups
    for group, name in names.items():
        if not (known := list(dict.fromkeys(options(group) + options(group, folder)))):
            raise InputError(f"Unknown group {group}. {nearest(group, [*HYDRA_GROUPS, 'experiment'])}")
        if name not in known:
            raise InputError(f"Unknown {group} {name!r}. {nearest(name, known)}")

    from lit_qd.hydra_groups import composed

    return dict.fromkeys(groups.keys() - names.keys()) | composed(names, folder, reader)


def _overlay(base: Data, over: Data) -> Data:
    """Merges key by key, except that a budget replaces the old one whole, and a group may change its choice."""
    base, over = dict(base), dict(over)
    for key, field in Config.model_fields.items():
        if over.get(key, {}) is None and models_in(field.annotation) and field.default is not None:
            del over[key]  # a heading with nothing under it
    for group in GROUPS:
        old, new = (
            str(part.get("name", "")) if isinstance(part, dict) else "" for part in (base.get(group), over.get(group))
        )
        if old != new and {old, new} <= choices(group).keys():
            base[group] = _transferable(base[group], choices(group)[old], choices(group)[new])
            if issubclass(choices(group)[new], BatchSettings):
                base.pop("learner", None)
    if "budget" in over:
        base = {key: value for key, value in base.items() if key not in ("budget", "horizon", "horizon_changes")}
    return _merged(base, over)


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


def _transferable(old: Data, previous: Any, chosen: type[BaseModel]) -> Data:
    """Drops the keys that only the previous choice has. A key that neither has is a typo, and stays to be reported."""
    had = old.keys() if _is_custom(previous) else previous.model_fields.keys()
    dropped = had - (CARRIED_TO_CUSTOM if _is_custom(chosen) else chosen.model_fields.keys()) | previous.not_carried
    if issubclass(chosen, TaskSettings) and not previous.shares_descriptors_with(chosen):
        dropped |= {"descriptor"}
    if old.keys() >= previous.model_fields.keys() and not _is_custom(previous):
        # A run's config spells out every default, and those were never chosen.
        dropped |= {key for key, value in plain_data(previous.model_construct()).items() if old[key] == value}
    return {key: value for key, value in old.items() if key not in dropped}


def _is_custom(model: type[BaseModel]) -> bool:
    """Whether its keys are known only once the user's class is imported."""
    return model.model_config.get("extra") == "allow"
