"""Between an environment's own observations and actions, and flat rows of floats. No torch."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from lit_qd.errors import InputError
from lit_qd.networks.spaces import ActionSpace, ObservationPart

OUTCOMES = 3
"""The last columns of an adapted environment's state: reward, terminated, truncated."""
HUGE_BOUND = 1e9
"""An action bound this large stands for "no bound"."""
NARROWEST_RANGE = 1e-5
"""A range of actions that is a smaller share of its bounds holds under a hundred float32 numbers."""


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
        if part.classes:
            numbers, block = block, block == np.arange(part.start, part.start + part.classes)
            if np.count_nonzero(block) < len(block):
                raise outside_error(part, numbers[~block.any(1)].item(0))
        blocks.append(block)
    return blocks


def name_of(part: ObservationPart) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in part.path)


def outside_error(part: ObservationPart, value: float) -> InputError:
    return InputError(
        f"The environment gave {name_of(part)} = {value}, outside its discrete space of {part.classes} values from "
        f"{part.start}. Correct the observation, or widen the space."
    )


def shape_error(part: ObservationPart, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"The environment gave an {name_of(part)} of shape {shape}, but declares the shape {part.shape}. "
        "Make the observation and its space agree."
    )


def reward_error(found: str) -> InputError:
    return InputError(
        f"The environment's reward is {found}, and should be one number a step. "
        "If there are several objectives, return their weighted sum."
    )


def actions_of(space: Space) -> ActionSpace:
    if isinstance(space, spaces.Discrete):
        return ActionSpace(int(space.n), discrete=True, start=int(space.start))
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if isinstance(space, spaces.MultiDiscrete):
        options, starts = tuple(space.nvec.ravel().tolist()), tuple(space.start.ravel().tolist())
        return ActionSpace(sum(options), options, starts, shape=None if len(space.shape) == 1 else space.shape)
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise InputError(
            f"Actions of {space} are not supported. Wrap the environment so that they are Discrete, MultiDiscrete, "
            "MultiBinary or a Box of floats."
        )
    low, high = tuple(space.low.ravel().tolist()), tuple(space.high.ravel().tolist())
    actions = ActionSpace(len(low), shape=None if len(space.shape) == 1 else space.shape, low=low, high=high)
    require_usable_bounds(actions)
    return actions


def require_usable_bounds(actions: ActionSpace) -> None:
    low, high = np.array(actions.low), np.array(actions.high)
    reach = np.maximum(abs(low), abs(high))
    if not reach.max() < HUGE_BOUND:
        kind = f"bounds as large as {reach.max():.3g}" if np.isfinite(reach).all() else "infinite bounds"
        raise InputError(
            f"The actions have {kind}, and a policy's output is scaled to the bounds. Give the action space a finite "
            f"low and high that are the range really used, below {HUGE_BOUND:g} in size."
        )
    if ((low < high) & (high - low < NARROWEST_RANGE * reach)).any():
        raise InputError(
            f"The actions' bounds, {actions.low} to {actions.high}, are too close for their size: policies act in "
            "float32. Centre the action space on 0, and add the offset inside the environment."
        )


class ActionDecoder:
    """`[count, size]`, one-hot or in [-1, 1] -> `[count, ...]` actions as the environment takes them."""

    def __init__(self, space: Space) -> None:
        self.actions, self.dtype = actions_of(space), space.dtype
        self.shape = (-1, *(space.shape or ()))
        self.middle, self.half, self.low, self.high = self.actions.scaling()

    def __call__(self, action: np.ndarray) -> np.ndarray:
        if isinstance(options := self.actions.discrete, tuple):
            chosen = [part.argmax(1) for part in np.split(action, np.cumsum(options[:-1], dtype=int), axis=1)]
            return (np.stack(chosen, axis=1) + self.actions.start).astype(self.dtype).reshape(self.shape)
        if options:
            return action.argmax(1) + self.actions.start
        scaled = np.minimum(np.maximum(self.middle + self.half * action, self.low), self.high)
        return scaled.astype(self.dtype).reshape(self.shape)

    def each(self, action: np.ndarray) -> Any:
        """The same, to be taken a row at a time. A Discrete space checks a Python int faster than a NumPy one."""
        return self(action).tolist() if self.actions.discrete is True else self(action)
