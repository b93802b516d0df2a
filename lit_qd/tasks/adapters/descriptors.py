"""Reading a step's observation and info: a descriptor's inputs, what episodes note, and ways. No torch."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

import numpy as np

from lit_qd.errors import InputError

Reader = Callable[[Any, dict[str, Any]], Any]


def read_info(keys: tuple[str, ...], observation: Any, info: dict[str, Any]) -> np.ndarray:
    return np.concatenate([info[key] for key in keys], axis=None)


def attempt(read: Reader, observation: Any, info: Any, size: int | None = None) -> np.ndarray | Exception:
    """The inputs `[size]`, or why this step has none."""
    try:
        inputs = np.array(read(observation, info), float).ravel()
    except Exception as error:
        return error
    if size is None or len(inputs) == size:
        return inputs
    return np.full(size, np.nan) if np.isnan(inputs).all() else ValueError(f"{len(inputs)} numbers, not {size}")


def descriptor_error(error: Exception, info_keys: Iterable[Any] | None) -> InputError:
    return InputError(
        f"Cannot read task.descriptor from a step: {type(error).__name__}: {error}. "
        f"The step's info has the keys {list(info_keys or ())}. A final descriptor must be given by an episode's last "
        "step, even at the time limit, and a mean at every step. A function is called as function(observation, info)."
    )


def noted_error(error: Exception, info_keys: Iterable[Any] | None) -> InputError:
    return InputError(
        f"Cannot read task.episode_info from a step: {type(error).__name__}: {error}. The step's info has the keys "
        f"{list(info_keys or ())}. Each key must give numbers, and as many at every step."
    )


def way_name(value: Any) -> str:
    """Empty for what says that the episode has not succeeded: None, False, NaN, or nothing in a text or a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, set | frozenset):
        value = sorted(map(str, value))
    if isinstance(value, list | tuple):
        return way_name(value[0]) if len(value) == 1 else ", ".join(map(way_name, value))
    if value is None or value is False or value != value:
        return ""
    if isinstance(value, Enum):
        return value.name
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
