"""Builds a config from a preset or a file, and `key=value` overrides."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lit_qd.errors import InputError
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.checking import GROUPS, check, choices, nearest, parse_yaml, read_yaml
from lit_qd.settings.config import Config
from lit_qd.settings.qd import BatchSettings

CONFIGS = Path(str(files("lit_qd.configs")))
Data = dict[str, Any]


def options(group: str) -> list[str]:
    """The files of a Hydra group; presets are the group `experiment`."""
    names = (path.relative_to(CONFIGS / group).with_suffix("") for path in (CONFIGS / group).rglob("*.yaml"))
    return [name.as_posix() for name in sorted(names, key=lambda name: (len(name.parts), name))]


def configure(source: str | Path | None = None, *overrides: str) -> Config:
    """The checked config of a preset's name or a YAML file, with overrides as on the command line."""
    data = {} if source is None else _load(str(source))
    pairs = parse_overrides(overrides)
    for key, value in pairs:
        if key in (*GROUPS, "trainer") and isinstance(value, str):
            _choose(data, key, value)
    return with_values(
        data, [(key, value) for key, value in pairs if not (key in (*GROUPS, "trainer") and isinstance(value, str))]
    )


def parse_overrides(overrides: tuple[str, ...] | list[str]) -> list[tuple[str, Any]]:
    pairs = []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise InputError(f"Expected key=value, got {override!r}.")
        # A W&B agent writes a missing value as Python does.
        pairs.append((key.lstrip("+"), None if text == "None" else parse_yaml(text, key)))
    return pairs


def with_values(data: Data, pairs: list[tuple[str, Any]]) -> Config:
    """Sets dotted keys and checks the result. Any budget among them replaces the whole of the old one."""
    if any(key.split(".")[0] == "budget" for key, _ in pairs):
        data.pop("budget", None)
        data.pop("horizon", None)
    for key, value in pairs:
        *parents, name = key.split(".")
        node = data
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[name] = value
    return check(data)


def _load(source: str) -> Data:
    path = Path(source).expanduser()
    if source in options("experiment") and not path.is_file():
        path = CONFIGS / "experiment" / f"{source}.yaml"
    elif not path.exists():
        hint = "" if path.suffix else " " + nearest(source, options("experiment"))
        raise InputError(f"There is no file or preset named {source}.{hint}")
    data = read_yaml(path)
    folder = RunFolder(path.parent)
    if path == folder.config_file and (folder.metrics_file.exists() or folder.policies_file.exists()):
        return data  # a run may be someone else's, so nothing in it is resolved
    named = {group: data.pop(group) for group in GROUPS if isinstance(data.get(group), str)}
    if "defaults" in data or "${" in str(data):
        data = _compose(data, path)
    for group, name in named.items():
        _choose(data, group, name)
    return data


def _compose(data: Data, path: Path) -> Data:
    from hydra import compose, initialize_config_module
    from hydra.core.config_store import ConfigStore
    from hydra.errors import HydraException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    defaults = data.setdefault("defaults", [])
    if not isinstance(defaults, list):
        raise InputError(f"{path}: defaults should be a list, with entries such as `- algorithm: gda_qd`.")
    for entry in defaults:
        for key, name in entry.items() if isinstance(entry, dict) else ():
            group = str(key).removeprefix("override ").lstrip("/")
            if not (path.parent / group).is_dir():
                _require_option(group, str(name))
    if "_self_" not in defaults:
        defaults.append("_self_")
    try:
        ConfigStore.instance().store(
            "_user_", node=data | {"hydra": {"searchpath": [f"file://{path.parent.resolve()}"]}}
        )
        with initialize_config_module("lit_qd.configs", version_base="1.3"):
            composed: Any = OmegaConf.to_container(compose("_user_"), resolve=True, throw_on_missing=True)
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise InputError(f"{path}: {str(error).splitlines()[0].replace('_user_', path.name)}") from None
    if "budget" in data:
        composed["budget"] = (
            {key: composed["budget"][key] for key in data["budget"]}
            if isinstance(data["budget"], dict)
            else data["budget"]
        )
    return dict(composed)


def _require_option(group: str, name: str) -> None:
    groups = [*GROUPS, "trainer", "experiment"]
    if group not in groups:
        raise InputError(f"Unknown group {group}. {nearest(group, groups)}")
    if name not in options(group):
        raise InputError(f"Unknown {group} {name!r}. {nearest(name, options(group))}")


def _choose(data: Data, group: str, name: str) -> None:
    """Switches a group, and keeps those of its old keys that the new choice also has."""
    _require_option(group, name)
    old, new = data.get(group), read_yaml(CONFIGS / group / f"{name}.yaml")
    old = old if isinstance(old, dict) else {}
    if group in GROUPS and old.get("name", name) != name:
        previous = choices(group).get(str(old["name"]))
        old = _transferable(old, previous, choices(group)[name]) if previous else {}
        old.pop("offset", None)  # measured on the old task
    data[group] = old | new
    if group == "algorithm" and issubclass(choices(group)[name], BatchSettings):
        data.pop("learner", None)


def _transferable(old: Data, previous: type[BaseModel], chosen: type[BaseModel]) -> Data:
    """Drops the keys that only the previous choice has, and those that merely restate its defaults.

    A key that neither has is a typo, and stays to be reported.
    """
    defaults = previous.model_construct().model_dump(mode="json")
    return {
        key: value
        for key, value in old.items()
        if key not in previous.model_fields or (key in chosen.model_fields and value != defaults.get(key))
    }
