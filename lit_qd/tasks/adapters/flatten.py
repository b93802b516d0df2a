"""Between an environment's own observations and actions, and flat rows of floats. No torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ActionSpace, ObservationPart

OUTCOMES = 3
"""The last columns of an adapted environment's state: reward, terminated, truncated."""


class Leaf(NamedTuple):
    part: ObservationPart
    low: np.ndarray  # [part.size]
    high: np.ndarray  # [part.size]


def leaves_of(space: Space, path: tuple[str | int, ...] = ()) -> list[Leaf]:
    """An observation space's leaves, in the order in which they are flattened."""
    match space:
        case spaces.Dict():
            return [leaf for key, inner in space.spaces.items() for leaf in leaves_of(inner, (*path, key))]
        case spaces.Tuple():
            return [leaf for key, inner in enumerate(space.spaces) for leaf in leaves_of(inner, (*path, key))]
        case spaces.Discrete():
            part = ObservationPart(path=path, classes=int(space.n), start=int(space.start))
            return [Leaf(part, np.zeros(part.size), np.ones(part.size))]
        case spaces.Box():
            low, high = space.low, space.high
        case spaces.MultiBinary():
            low, high = np.zeros(space.shape), np.ones(space.shape)
        case spaces.MultiDiscrete():
            low, high = space.start, space.start + space.nvec - 1
        case _:
            raise InputError(
                f"Observations of {space} do not flatten. Wrap the environment so that they are "
                "Box, Discrete, MultiBinary or MultiDiscrete, or a Dict or Tuple of those."
            )
    return [Leaf(ObservationPart(space.shape, path), low.ravel(), high.ravel())]


def flatten(parts: Sequence[ObservationPart], observations: Sequence[Any]) -> list[np.ndarray]:
    """Raw observations -> one `[observations, part.size]` block a part."""
    blocks = []
    for part in parts:
        values = observations
        for key in part.path:
            values = [value[key] for value in values]
        block = np.array(values).reshape(len(values), 1 if part.classes else part.size)
        blocks.append(block == np.arange(part.start, part.start + part.classes) if part.classes else block)
    return blocks


def actions_of(space: Space) -> ActionSpace:
    if isinstance(space, spaces.Discrete):
        return ActionSpace(int(space.n), discrete=True, start=int(space.start))
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise InputError(
            f"Actions of {space} are not supported. Wrap the environment so that they are Discrete or a Box of floats."
        )
    if not space.is_bounded():
        raise InputError(
            f"Actions of {space} have infinite bounds, and a policy's output is scaled to the bounds. "
            "Give the environment's action space a finite low and high."
        )
    low, high = tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
    return ActionSpace(len(low), shape=None if len(space.shape) == 1 else space.shape, low=low, high=high)


class ActionDecoder:
    """`[count, size]`, one-hot or in [-1, 1] -> `[count, ...]` actions as the environment takes them."""

    def __init__(self, space: Space) -> None:
        self.actions, self.dtype = actions_of(space), space.dtype
        self.shape = (-1, *(space.shape or ()))
        self.low, self.high = np.array(self.actions.low), np.array(self.actions.high)
        self.middle, self.half = (self.high + self.low) / 2, (self.high - self.low) / 2

    def __call__(self, action: np.ndarray) -> np.ndarray:
        if self.actions.discrete:
            return action.argmax(1) + self.actions.start
        # Rounding must not carry an action past a bound that the environment asserts.
        scaled = np.minimum(np.maximum(self.middle + self.half * action, self.low), self.high)
        return scaled.astype(self.dtype).reshape(self.shape)
