"""What a policy's inputs and outputs mean. Plain data, so that a policy file can carry it."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class ObservationPart:
    """One leaf of a raw observation. Networks see the leaves flattened and joined in order."""

    shape: tuple[int, ...] = ()
    path: tuple[str | int, ...] = ()
    """The keys or indices that lead to the leaf in a Dict or Tuple observation."""
    classes: int | None = None
    """Set for a Discrete leaf, which becomes one-hot."""
    start: int = 0

    @property
    def size(self) -> int:
        return self.classes or math.prod(self.shape)


@dataclass(frozen=True)
class ActionSpace:
    """Inside lit_qd an action is `size` floats: one-hot if discrete, otherwise each in [-1, 1]."""

    size: int
    discrete: bool = False
    start: int = 0
    """The environment's number for the first discrete action."""
    shape: tuple[int, ...] | None = None
    """The environment's action shape, where it is not `(size,)`."""
    low: tuple[float, ...] = (-1.0,)
    high: tuple[float, ...] = (1.0,)
    """The environment's bounds, flat; one value stands for every axis."""
