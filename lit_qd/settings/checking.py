"""Turns plain data into a `Config`, or into a short message that says what to change."""

import difflib
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from lit_qd.errors import InputError
from lit_qd.settings.config import Budget, Config

GROUPS = ("algorithm", "learner", "task", "logger")
Model = TypeVar("Model", bound=BaseModel)


def models_in(annotation: Any) -> list[type[BaseModel]]:
    """The settings classes that a field may hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def choices(group: str) -> dict[str, type[BaseModel]]:
    models = models_in(Config.model_fields[group].annotation)
    return {name: model for model in models for name in get_args(model.model_fields["name"].annotation)}


def nearest(word: str, known: list[str]) -> str:
    """A hint that ends a message about an unknown name."""
    close = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def check(data: dict[str, Any]) -> Config:
    return check_part(Config, data, "")


def check_part(model: type[Model], data: dict[str, Any], prefix: str) -> Model:
    """Checks `data` against any settings class. `prefix` is its place in the config, such as `algorithm`."""
    place = [part for part in prefix.split(".") if part]
    try:
        return model.model_validate(data)
    except ValidationError as error:
        known = [".".join(place), *_keys(model, data, "".join(f"{part}." for part in place))]
        # A value that fits no side of a union fails once for each; the first says enough.
        problems: dict[str, str] = {}
        for problem in error.errors():
            location = [str(part) for part in problem["loc"]]
            if model is Config and len(location) > 1 and location[0] in GROUPS:
                del location[1]  # pydantic inserts the group's choice
            problems.setdefault(*_explain(problem, ".".join([*place, *location]), known))
        raise InputError("\n".join(problems.values())) from None


def _keys(model: type[BaseModel], data: Any, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        value = data.get(name) if isinstance(data, dict) else None
        inner = models_in(field.annotation)
        if model is Config and name in GROUPS:
            chosen = choices(name).get(str(value.get("name", "wandb"))) if isinstance(value, dict) else None
            inner = [chosen] if chosen else []
        for child in inner:
            yield from _keys(child, value, f"{prefix}{name}.")


def _explain(problem: Any, key: str, known: list[str]) -> tuple[str, str]:
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    match problem["type"]:
        case "extra_forbidden" if key.startswith(("trainer.max_", "trainer.min_")):
            return key, f"Unknown key {key}. A run's length is its budget: {', '.join(Budget.model_fields)}."
        case "extra_forbidden":
            return key, f"Unknown key {key}. {_key_hint(key, known)}"
        case "union_tag_invalid":
            name = str(problem["ctx"]["tag"])
            return key, f"Unknown {key} {name!r}. {nearest(name, list(choices(key)))}"
        case "missing" | "union_tag_not_found" if key in GROUPS:
            return key, f"No {key} is chosen. Add {key}=NAME, one of {', '.join(choices(key))}."
        case "missing":
            return key, f"{key} is required."
        case "model_type" | "model_attributes_type":
            message = "should hold keys with values"
        case "tuple_type":
            message = "should be a list in square brackets"
    while key and key not in known:
        key = key.rpartition(".")[0]
    got = "" if isinstance(problem["input"], dict) else f" (got {reprlib.repr(problem['input'])})"
    return key, f"{key}: {message}{got}." if key else f"{message}."


def _key_hint(key: str, known: list[str]) -> str:
    parent, _, name = key.rpartition(".")
    siblings = {other.rpartition(".")[2]: other for other in known if other and other.rpartition(".")[0] == parent}
    close = [siblings[match] for match in difflib.get_close_matches(name, list(siblings), n=1, cutoff=0.7)]
    misplaced = sorted((other for other in known if other.rpartition(".")[2] == name), key=lambda key: key.count("."))
    if close or misplaced:
        return f"Did you mean {(close or misplaced)[0]}?"
    return nearest(key, [*siblings.values()]) if siblings else f"{parent} takes no keys."


class _StrictLoader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"duplicate key {key.value}", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-3 as text.
_StrictLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)
MAX_YAML_BYTES = 1_000_000


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Plain data: nothing in it is resolved or run."""
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "a tab, where YAML only takes spaces" if "'\\t'" in str(error.problem) else None
        raise InputError(f"{source}{line}: {tab or error.problem}.") from None
    except yaml.YAMLError:
        raise InputError(f"{source} is not UTF-8 text.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file.")
        data = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} should hold keys with values, such as `seed: 1`.")
    return data
