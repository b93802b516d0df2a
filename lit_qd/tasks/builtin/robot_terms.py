"""A robot's reward, ending and descriptor: named terms, and users' tensor functions."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.settings.base import import_object
from lit_qd.settings.mujoco import EndingTerms, RewardTerms
from lit_qd.tasks.builtin.robot_state import QUANTITIES, RobotState

FALLEN_DEGREES = 60.0
TRIED_AXES = (3, 5)


class UserFunction:
    """It is tried once, with several leading axes and with gradients, as training will call it."""

    def __init__(self, key: str, path: str, samples: tuple[Any, ...], wide: bool = False) -> None:
        """A `wide` one gives `[..., size]`, and the others `[...]`."""
        self.function: Callable[..., Tensor] = import_object(path)
        called = f"{key}: {path}({'state, action, next_state' if len(samples) > 1 else 'state'})"
        try:
            result = self.function(*samples)
        except Exception as error:
            raise InputError(
                f"{called} raised {type(error).__name__}: {error}\nIt is given tensors with any leading axes, and "
                f"should use torch's functions on them. A state has {', '.join(QUANTITIES)}, joint(name), "
                "joint_velocity(name) and sensor(name)."
            ) from error
        shape = tuple(result.shape) if isinstance(result, Tensor) else None
        if shape is None or shape[:2] != TRIED_AXES or len(shape) > 2 + wide or 0 in shape:
            raise InputError(
                f"{called} gave {type(result).__name__ if shape is None else f'the shape {shape}'} for states with the "
                f"leading axes {TRIED_AXES}. It should give a tensor that keeps those{', and may add one' * wide}: "
                "index as state.qpos[..., 2], and sum with dim=-1."
            )
        if not result.isfinite().all():
            raise InputError(f"{called} gave NaN or infinity on the robot's first steps.")
        self.adds_axis, self.size = wide and len(shape) == 2, math.prod(shape[2:])

    def __call__(self, *arguments: Any) -> Tensor:
        result = self.function(*arguments).float()
        return result.unsqueeze(-1) if self.adds_axis else result


class Ending:
    def __init__(self, terms: EndingTerms, has_legs: bool, sample: RobotState) -> None:
        self.tilt, self.height = terms.tilt or (FALLEN_DEGREES if has_legs else 180), terms.height
        self.function = terms.function and UserFunction("task.ending", terms.function, (sample,))

    def __call__(self, state: RobotState) -> Tensor:
        over = torch.zeros_like(state.forward_speed, dtype=torch.bool)
        if self.tilt < 180:
            over = state.upright < math.cos(math.radians(self.tilt))
        if self.height:
            over = over | (state.height < self.height[0]) | (state.height > self.height[1])
        return over | (self.function(state) != 0) if self.function else over


class Reward:
    def __init__(self, terms: RewardTerms, ending: Ending, step_seconds: float, samples: tuple[Any, ...]) -> None:
        self.weights, self.goal, self.ending, self.step_seconds = terms.weights, terms.goal or (), ending, step_seconds
        self.function = terms.function and UserFunction("task.reward", terms.function, samples)

    def __call__(self, state: RobotState, action: Tensor, after: RobotState) -> Tensor:
        total = self.function(state, action, after) if self.function else torch.zeros_like(after.forward_speed)
        for name, weight in self.weights.items():
            total = total + weight * self._term(name, state, action, after)
        return total

    def _term(self, name: str, state: RobotState, action: Tensor, after: RobotState) -> Tensor:
        match name:
            case "forward":
                return after.forward_speed
            case "sideways":
                return (after.y - state.y) / self.step_seconds
            case "speed":
                return _length([after.forward_speed, (after.y - state.y) / self.step_seconds])
            case "height":
                return after.height
            case "upright":
                return after.upright
            case "alive":
                return (~self.ending(after)).float()
            case "control":
                return -action.square().mean(-1)
        return -_length([after.coordinate(axis) - wanted for axis, wanted in enumerate(self.goal)])


def quantities(state: RobotState, names: tuple[str, ...]) -> list[Tensor]:
    """`[..., size]` each."""
    if unknown := [name for name in names if name not in QUANTITIES]:
        raise InputError(f"task.descriptor.info: a robot has no {unknown[0]!r}. It has {', '.join(QUANTITIES)}.")
    values = [getattr(state, name) for name in names]
    return [value.unsqueeze(-1) if value.ndim == state.forward_speed.ndim else value for value in values]


def _length(parts: list[Tensor]) -> Tensor:
    """Unlike a square root's, its gradient at 0 is finite."""
    return torch.linalg.vector_norm(torch.stack(parts, dim=-1), dim=-1)
