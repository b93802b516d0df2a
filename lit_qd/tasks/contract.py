"""Checks that a task's functions give what `Task` says they do."""

from typing import Any

import torch
from torch import Tensor

from lit_qd.errors import InputError
from lit_qd.tasks.base import Task


def checked_start(task: Task, state: Tensor, count: int) -> Tensor:
    _require(task, "reset", state, (count, task.state_size), torch.float32)
    return state


def checked_step(task: Task, state: Tensor, action: Tensor) -> Tensor:
    before = state.clone()
    next_state = task.transition(state, action)
    _require(task, "transition", next_state, state.shape, torch.float32)
    if not torch.allclose(state, before, rtol=0, atol=0, equal_nan=True):
        raise InputError(
            f"{type(task).__qualname__}.transition changes an earlier state in place, and whole episodes are kept. "
            "Return a fresh tensor."
        )
    return next_state


def check_functions(task: Task, state: Tensor, action: Tensor) -> None:
    """`[count, state_size]`, `[count, actions]`. They are called with more leading axes, as in training."""
    state, action = state.expand(3, 5, -1, -1), action.expand(3, 5, -1, -1)
    axes = state.shape[:-1]
    _require(task, "observe", task.observe(state), (*axes, task.observation_size), torch.float32)
    _require(task, "reward", task.reward(state, action, state), axes)
    _require(task, "terminated", task.terminated(state), axes, torch.bool)
    descriptor = task.describe(state)
    size = len(task.descriptor_bounds) if task.descriptor_bounds else descriptor.shape[-1]
    _require(task, "describe", descriptor, (*axes, size))


def _require(task: Task, name: str, value: Any, shape: tuple[int, ...], dtype: torch.dtype | None = None) -> None:
    if isinstance(value, Tensor) and value.shape == shape and dtype in (None, value.dtype):
        return
    found = f"{value.dtype} of shape {tuple(value.shape)}" if isinstance(value, Tensor) else type(value).__name__
    raise InputError(
        f"{type(task).__qualname__}.{name} gave {found}, and should give {dtype or 'a tensor'} of shape "
        f"{tuple(shape)} here. Keep the state's leading axes, and index it as state[..., column]."
    )
