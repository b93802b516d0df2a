"""Dotted keys: what the settings classes say of them, and how they address plain data."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from lit_qd.errors import InputError
from lit_qd.settings.config import Config
from lit_qd.settings.yaml_text import MOST_LEVELS, TOO_DEEP

GROUPS = ("algorithm", "learner", "task", "logger")
HYDRA_GROUPS = (*GROUPS, "trainer")
Data = dict[str, Any]


def models_in(annotation: Any) -> list[type[BaseModel]]:
    """The settings classes that a field may hold."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def choices(group: str) -> dict[str, type[BaseModel]]:
    models = models_in(Config.model_fields[group].annotation)
    return {name: model for model in models for name in get_args(model.model_fields["name"].annotation)}


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, field in model.model_fields.items():
        yield prefix + name, field.annotation
        for inner in models_in(field.annotation):
            yield from _fields(inner, f"{prefix}{name}.")


def _leaves(annotation: Any) -> set[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType, tuple, list):
        return set().union(*map(_leaves, arguments[:1] if origin is Annotated else arguments))
    return {origin or annotation} - {type(None), ...}


SECTIONS = {"", *(key for key, annotation in _fields(Config) if models_in(annotation))}
"""Keys that hold settings. In any other mapping, such as `task.kwargs`, a dot is part of a name."""
TEXT_KEYS = {key for key, annotation in _fields(Config) if _leaves(annotation) == {str}}
"""Keys that hold only text, so that `logger.group=1.10` is no number."""


def nested(data: dict[Any, Any], source: str, place: str = "") -> Data:
    """Writes out dotted keys, wherever they stand."""
    result: Data = {}
    for key, value in data.items():
        full = f"{place}.{key}".lstrip(".")
        if full in SECTIONS and isinstance(value, dict):
            value = nested(value, source, full)
        for part in reversed(_parts(str(key))):
            value = {part: value}
        _joined(result, value, source, place)
    return result


def _parts(key: str) -> list[str]:
    if key.count(".") >= MOST_LEVELS:
        raise InputError(f"{key:.40}... is {TOO_DEEP}.")
    return key.split(".")


def _joined(first: Any, second: Any, source: str, place: str) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        for key, value in second.items():
            first[key] = _joined(first[key], value, source, f"{place}.{key}".lstrip(".")) if key in first else value
        return first
    if place in SECTIONS and None in (first, second):  # a heading with nothing under it
        return second if first is None else first
    if place in HYDRA_GROUPS and {type(first), type(second)} == {str, dict}:
        first, second = ({"name": part} if isinstance(part, str) else part for part in (first, second))
        return _joined(first, second, source, place)
    raise InputError(f"{source}: {place} is given twice.")


def assigned(data: Data, key: str, value: Any) -> Data:
    """A copy with `key` set."""

    def put(node: Any, parts: list[str]) -> Any:
        if not parts:
            return value
        part: Any = parts[0]
        number = int(part) if part.removeprefix("-").isdecimal() else None
        if isinstance(node, list | tuple) and number is not None:
            if not 0 <= number < len(node):
                raise InputError(f"{key}: the list has {len(node)} items, numbered from 0.")
            return type(node)([*node[:number], put(node[number], parts[1:]), *node[number + 1 :]])
        if isinstance(node, str) and key == ".".join(["task.descriptor", *parts]):
            node = {"kind": node}  # what a bare name is short for
        node = node if isinstance(node, dict) else {}
        if number is not None and part not in node and any(type(own) is int for own in node):
            part = number
        return node | {part: put(node.get(part), parts[1:])}

    return put(data, _parts(key))
