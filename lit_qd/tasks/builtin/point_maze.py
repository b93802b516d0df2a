"""A point that has to double back round two walls to reach its goal."""

import numpy as np
import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.settings.tasks import PointMazeSettings
from lit_qd.tasks.base import Layout, Task

GOAL_REACH = 0.05


class PointMaze(Task):
    """State, observation and descriptor are all the position in [-1, 1]^2."""

    state_size = 2
    observations = (ObservationPart((2,)),)
    actions = ActionSpace(2)
    descriptor_bounds = ((-1.0, 1.0), (-1.0, 1.0))
    descriptor_names = ("final x", "final y")
    goal: Tensor
    start: Tensor
    start_spread: Tensor

    def __init__(self, settings: PointMazeSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.noisy, self.noisy_steps = settings.random_start, False
        # A wall that reaches the arena's edge has no end to slip round before the position is clipped.
        self.walls = [
            (left if left > -1 else -2.0, right if right < 1 else 2.0, _at_most(bottom), top)
            for (left, right), (bottom, top) in settings.walls
        ]
        self.register_buffer("goal", torch.tensor(settings.goal), persistent=False)
        self.register_buffer("start", torch.tensor([0.0, -0.85]), persistent=False)
        self.register_buffer("start_spread", torch.tensor([0.1, 0.15]) * self.noisy, persistent=False)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self.start + self.start_spread * (2 * torch.rand(count, 2, device=self.start.device) - 1)

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        x, y = state.unbind(-1)
        dx, dy = (action / 10).unbind(-1)
        new_y = y + dy
        slope = dx / torch.where(dy == 0, 1.0, dy)
        for left, right, bottom, top in self.walls:
            crossing = x + (bottom - y) * slope
            blocks = (crossing >= left) & (crossing <= right)
            new_y = torch.where(blocks & (y <= bottom) & (new_y > bottom), bottom, new_y)
            new_y = torch.where(blocks & (y > bottom) & (new_y < top) & (dy < 0), y.clamp(max=top), new_y)
        return self.constrain(torch.stack([x + dx, new_y], dim=-1))

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return -torch.hypot(*self._from_goal(next_state))

    def terminated(self, next_state: Tensor) -> Tensor:
        dx, dy = self._from_goal(next_state)
        return torch.maximum(dx.abs(), dy.abs()) <= GOAL_REACH

    def _from_goal(self, state: Tensor) -> tuple[Tensor, Tensor]:
        return state[..., 0] - self.goal[0], state[..., 1] - self.goal[1]

    def describe(self, state: Tensor) -> Tensor:
        return state

    def constrain(self, state: Tensor) -> Tensor:
        return state.clamp(-1, 1)

    def layout(self) -> Layout:
        x, y = self.settings.goal
        return {
            "arena": [((-1, -1), (1, 1))],
            "walls": [((left, bottom), (right, bottom)) for (left, right), (bottom, _) in self.settings.walls],
            "goals": [((x - GOAL_REACH, y - GOAL_REACH), (x + GOAL_REACH, y + GOAL_REACH))],
        }


def _at_most(height: float) -> float:
    """The float32 at or just below `height`. Rounded up, a point stopped under a wall could count as past it."""
    rounded = np.float32(height)
    return float(rounded if float(rounded) <= height else np.nextafter(rounded, np.float32("-inf")))
