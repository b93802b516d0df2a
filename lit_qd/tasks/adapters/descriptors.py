"""Reading a descriptor's inputs from a step's observation and info. No torch."""

from collections.abc import Callable, Iterable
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
