"""Turns plain data into a `Config`, or into a short message that says what to change."""

import difflib
import reprlib
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from lit_qd.errors import InputError
from lit_qd.settings.config import Budget, Config
from lit_qd.settings.keys import GROUPS, choices, models_in

MOST_PROBLEMS = 50


def nearest(word: str, known: list[str]) -> str:
    """A hint that ends a message about an unknown name."""
    close = difflib.get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def check(data: dict[str, Any]) -> Config:
    return check_part(Config, data, "")


def check_part[Model: BaseModel](model: type[Model], data: dict[str, Any], prefix: str) -> Model:
    """Checks `data` against any settings class. `prefix` is its place in the config, such as `algorithm`."""
    place = [part for part in prefix.split(".") if part]
    try:
        return model.model_validate(data)
    except ValidationError as error:
        known = [".".join(place), *_keys(model, data, "".join(f"{part}." for part in place))]
        # A value that fits no side of a union fails once for each; the first says enough.
        problems: dict[str, str] = {}
        for problem in error.errors()[:MOST_PROBLEMS]:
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
