"""Arguments for a user's own code: plain data, which config.yaml gives back exactly."""

import datetime
import numbers
import os
from typing import Annotated, Any

from pydantic import AfterValidator

from lit_qd.settings.interpolation import as_written, interpolated, is_reference, map_texts
from lit_qd.settings.yaml_text import MOST_LEVELS, TOO_DEEP

_SCALARS = (type(None), bool, int, float, str, bytes, datetime.date, datetime.datetime)


def _plain(value: Any, level: int = 3) -> Any:
    """`level` counts from the top of the config."""
    if level > MOST_LEVELS + 1:
        raise ValueError(f"is {TOO_DEEP}")
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return {_plain(key, level + 1): _plain(inner, level + 1) for key, inner in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(_plain(item, level + 1) for item in value)
    # The first launch gets what a resumed one will.
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise ValueError(
        f"config.yaml cannot hold an object of type {type(value).__name__}. Give numbers, text, lists and mappings, "
        "and make the object in your own code"
    )


Kwargs = Annotated[dict[str, Any], AfterValidator(_plain)]


def references(kwargs: Any) -> list[str]:
    """The texts that read the environment."""
    texts: list[str] = []
    map_texts(kwargs, texts.append)
    return [text for text in texts if is_reference(text)]


def resolved(kwargs: Kwargs) -> dict[str, Any]:
    """What the environment's maker is called with: a copy, with the references replaced by their values."""
    return dict(interpolated(as_written({"task": {"kwargs": kwargs}}), reveal=True)["task"]["kwargs"])
