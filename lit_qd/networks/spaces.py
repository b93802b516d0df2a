"""What a policy's inputs and outputs mean. Plain data, so that a policy file can carry it."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

OneHotType = Literal["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]

Discrete = bool | tuple[int, ...]
"""True for one choice among all the actions. For several choices at once, how many options each has."""


@dataclass(frozen=True)
class ObservationPart:
    """One leaf of a raw observation. Networks see the leaves flattened and joined in order."""

    shape: tuple[int, ...] = ()
    path: tuple[str | int, ...] = ()
    """The keys or indices that lead to the leaf in a Dict or Tuple observation."""
    classes: int | None = None
    """Set for a Discrete leaf, which becomes one-hot."""
    start: int = 0
    remembered: bool = False
    """Set for the last part of a task with memory. It is no leaf: a policy makes it from what it has seen."""

    @property
    def size(self) -> int:
        return self.classes or math.prod(self.shape)


@dataclass(frozen=True)
class ActionSpace:
    """Inside lit_qd an action is `size` floats: one-hot for each choice if discrete, otherwise each in [-1, 1]."""

    size: int
    discrete: Discrete = False
    start: int | tuple[int, ...] = 0
    """The environment's number for the first discrete action, or for that of each choice."""
    shape: tuple[int, ...] | None = field(default=None, compare=False)
    """The environment's action shape, where it is not `(size,)`, or a bare index."""
    low: tuple[float, ...] = (-1.0,)
    high: tuple[float, ...] = (1.0,)
    """The environment's bounds, flat; one value stands for every axis."""
    one_hot: OneHotType | None = field(default=None, compare=False)
    """The dtype, for an environment that takes a discrete action one-hot."""

    def scaling(self) -> tuple[np.ndarray, ...]:
        """Middle, half, least and most, in float32. The environment gets `clip(middle + half * action, least, most)`.

        Training and the saved policy both use these, so they round alike.
        """
        low, high = np.array(self.low, np.float32), np.array(self.high, np.float32)
        # Rounding must not carry an action past a float64 bound that the environment asserts.
        least = np.where(low < np.array(self.low), np.nextafter(low, high), low)
        most = np.where(high > np.array(self.high), np.nextafter(high, low), high)
        return (high + low) / 2, (high - low) / 2, least, most
