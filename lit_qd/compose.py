"""Builds a config from a preset or a file, and `key=value` overrides."""

import difflib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lit_qd.errors import InputError
from lit_qd.migrations import upgraded_config
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.checking import GROUPS, check, choices, models_in, nearest, parse_yaml, read_yaml
from lit_qd.settings.config import RESUMABLE_KEYS, Config
from lit_qd.settings.qd import BatchSettings

CONFIGS = Path(str(files("lit_qd.configs")))
HYDRA_GROUPS = (*GROUPS, "trainer")
Data = dict[str, Any]
Pairs = list[tuple[str, Any]]


def options(group: str, root: Path = CONFIGS) -> list[str]:
    """The files of a Hydra group; presets are the group `experiment`."""
    names = (path.relative_to(root / group).with_suffix("") for path in (root / group).rglob("*.yaml"))
    return [name.as_posix() for name in sorted(names, key=lambda name: (len(name.parts), name))]


def configure(source: str | Path | None = None, *overrides: str) -> Config:
    """The checked config of a preset's name or a YAML file, with overrides as on the command line."""
    pairs = parse_overrides(overrides)
    if source is None:
        return check(_resolved(_overridden({}, pairs, CONFIGS)))
    path = _find(str(source), Path())
    if _belongs_to_a_run(path):
        return with_values(upgraded_config(read_yaml(path)), pairs)
    return check(_resolved(_overridden(_load(path), pairs, path.parent)))


def resumed_config(folder: RunFolder, overrides: Sequence[str], trust: bool) -> Config:
    saved, pairs = folder.trusted_config(trust), parse_overrides(overrides)
    for key, _ in pairs:
        if key.split(".")[0] not in RESUMABLE_KEYS:
            raise InputError(f"{key} cannot change on resuming; only {', '.join(RESUMABLE_KEYS)} can.")
    config = with_values(saved.plain(), pairs).model_copy(update={"horizon": saved.horizon})
    if config.trainer.ranks != saved.trainer.ranks:
        raise InputError(
            f"{folder.path} was trained with {saved.trainer.ranks} rank(s), and cannot resume with "
            f"{config.trainer.ranks}: each rank has its own data."
        )
    return config


def with_values(data: Data, pairs: Pairs) -> Config:
    """Applies overrides to plain data, resolves nothing, and checks the result."""
    return check(_overridden(data, pairs, CONFIGS))


def parse_overrides(overrides: Sequence[str]) -> Pairs:
    pairs = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise InputError(f"Expected key=value, got {override!r}.")
        # A W&B agent writes a missing value as Python does.
        pairs.append((key.lstrip("+"), None if text == "None" else parse_yaml(text, key)))
    return pairs


def _find(source: str, folder: Path) -> Path:
    path = folder / Path(source).expanduser()
    for candidate in (path, Path(f"{path}.yaml"), Path(f"{path}.yml"), RunFolder(path).config_file):
        if candidate.is_file():
            return candidate
    presets = options("experiment")
    if (name := source.lstrip("/").removeprefix("experiment/")) in presets:
        return CONFIGS / "experiment" / f"{name}.yaml"
    close = [] if path.suffix else difflib.get_close_matches(source.lower(), presets, n=1)
    hint = f" Did you mean {close[0]}?" if close else " `lit-qd list` shows the presets."
    raise InputError(f"There is no file or preset named {source}.{hint}")


def _belongs_to_a_run(path: Path) -> bool:
    """A run may be someone else's, so nothing in its config is resolved."""
    folder = RunFolder(path.parent)
    return path == folder.config_file and folder.has_results


def _load(path: Path, users: tuple[Path, ...] = ()) -> Data:
    """The files that `defaults` names, then its groups, then the file's own keys: each laid over the last."""
    if path.resolve() in users:
        raise InputError(f"{path} builds on itself.")
    own = read_yaml(path)
    if _belongs_to_a_run(path):
        if "${" in str(own):
            raise InputError(f"{path} belongs to a run, so its ${{...}} cannot be resolved.")
        return upgraded_config(own)
    bases, groups = _defaults(own.pop("defaults", None) or [], path)
    data: Data = {}
    for base in bases:
        data = _overlay(data, _load(_find(base, path.parent), (*users, path.resolve())))
    chosen, values = _split_choices(list(own.items()))
    data = _overlay(data, _compose(groups | chosen, path.parent))
    return _overlay(data, _assign({}, values))


def _defaults(entries: Any, path: Path) -> tuple[list[str], Data]:
    """The files and presets to build on, and each group's choice."""
    if not (isinstance(entries, list) and all(isinstance(entry, str | dict) for entry in entries)):
        raise InputError(f"{path}: defaults should be a list, with entries such as `- algorithm: gda_qd`.")
    bases, groups = [], {}
    for entry in entries:
        for key, name in entry.items() if isinstance(entry, dict) else [("experiment", entry)]:
            group = str(key).removeprefix("override ").lstrip("/")
            if group != "experiment":
                groups[group] = name
            elif name != "_self_":
                bases.append(str(name))
    return bases, groups


def _overridden(data: Data, pairs: Pairs, folder: Path) -> Data:
    """Groups first, so that the order of the overrides does not matter."""
    chosen, values = _split_choices(pairs)
    data = _overlay(data, _compose(chosen, folder))
    if any(key.split(".")[0] == "budget" for key, _ in values):
        data = _overlay(data, {"budget": {}})
    return _assign(data, values)


def _split_choices(pairs: Pairs) -> tuple[Data, Pairs]:
    """`algorithm=p3s` and `algorithm.name=p3s` choose a group. The rest set values."""
    chosen, values = {}, []
    for key, value in pairs:
        group = str(key).removesuffix(".name")
        if group in HYDRA_GROUPS and isinstance(value, str):
            chosen[group] = value
        elif key == "logger" and not value:
            chosen[key] = "none"
        else:
            values.append((str(key), value))
    return chosen, values


def _assign(data: Data, pairs: Pairs) -> Data:
    for key, value in pairs:
        *parents, name = key.split(".")
        node = data
        for parent in parents:
            inner = node.get(parent)
            node[parent] = dict(inner) if isinstance(inner, dict) else {}
            node = node[parent]
        node[name] = value
    return data


def _compose(groups: Data, folder: Path) -> Data:
    """The chosen file of each Hydra group, from lit_qd's configs or from `folder`."""
    unset = {group: None for group, name in groups.items() if name is None}
    defaults = [{group: str(name)} for group, name in groups.items() if name is not None]
    if not defaults:
        return unset
    for group, name in (pair for entry in defaults for pair in entry.items()):
        if not (known := list(dict.fromkeys(options(group) + options(group, folder)))):
            raise InputError(f"Unknown group {group}. {nearest(group, [*HYDRA_GROUPS, 'experiment'])}")
        if name not in known:
            raise InputError(f"Unknown {group} {name!r}. {nearest(name, known)}")
        # Hydra's own account of a badly written file names neither the line nor the cause.
        read_yaml((CONFIGS if name in options(group) else folder) / group / f"{name}.yaml")

    from hydra import compose, initialize_config_module
    from hydra.core.config_store import ConfigStore
    from hydra.errors import HydraException
    from omegaconf import OmegaConf

    ConfigStore.instance().store(
        "config", {"defaults": [*defaults, "_self_"], "hydra": {"searchpath": [f"file://{folder.resolve()}"]}}
    )
    try:
        with initialize_config_module("lit_qd.configs", version_base="1.3"):
            composed: Any = OmegaConf.to_container(compose("config"))
    except HydraException as error:
        raise InputError(str(error).splitlines()[0]) from None
    return unset | composed


def _resolved(data: Data) -> Data:
    """Last of all, so that `${seed}` sees an override."""
    if "${" not in str(data):
        return data
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(data), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}.") from None
    return resolved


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
        base.pop("budget", None)
        base.pop("horizon", None)
    return _merged(base, over)


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


def _transferable(old: Data, previous: type[BaseModel], chosen: type[BaseModel]) -> Data:
    """Drops the keys that only the previous choice has. A key that neither has is a typo, and stays to be reported."""
    dropped = previous.model_fields.keys() - chosen.model_fields.keys() | previous.not_carried
    if old.keys() >= previous.model_fields.keys():
        # A run's config spells out every default, and those were never chosen.
        dropped |= {
            key for key, value in previous.model_construct().model_dump(mode="json").items() if old[key] == value
        }
    return {key: value for key, value in old.items() if key not in dropped}
