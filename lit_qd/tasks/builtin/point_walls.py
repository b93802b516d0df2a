"""A point behind three U-shaped walls, paid only when its episode ends."""

import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.settings.tasks import PointWallsSettings
from lit_qd.tasks.base import Layout, Task

SPEED = 0.5
GOAL_BONUS = 100.0
WALL_COST = 100.0


class PointWalls(Task):
    """The state is (x, y, share of the steps used, whether the last step touched a wall)."""

    state_size = 4
    readouts = 1
    observations = (ObservationPart((3,)),)
    actions = ActionSpace(2)
    has_goal = True
    goal: Tensor
    corners: Tensor
    walls: Tensor

    def __init__(self, settings: PointWallsSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.descriptor_bounds = settings.arena
        self.descriptor_names = ("final x", "final y")
        self.register_buffer("goal", torch.tensor(settings.goal), persistent=False)
        self.register_buffer("corners", torch.tensor(settings.arena).T.contiguous(), persistent=False)
        self.register_buffer("walls", torch.tensor(settings.walls).view(-1, 2, 2), persistent=False)

    def reset(self, count: int, where: Tensor | None = None) -> Tensor:
        return self.goal.new_zeros(count, self.state_size)

    def transition(self, state: Tensor, action: Tensor) -> Tensor:
        here = state[:, :2]
        there = (here + SPEED * action).clamp(self.corners[0], self.corners[1])
        hit = segments_touch(here[:, None], there[:, None], self.walls[:, 0], self.walls[:, 1]).any(1, keepdim=True)
        clock = (state[:, 2:3] * self.episode_length + 1).round() / self.episode_length
        return torch.cat([torch.where(hit, here, there), clock, hit], dim=1)

    def reward(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        distance = (next_state[..., :2] - self.goal).norm(dim=-1)
        outcome = GOAL_BONUS * self.at_goal(next_state) - WALL_COST * (next_state[..., 3] > 0.5) - distance
        return torch.where(self.terminated(next_state), outcome, 0.0)

    def terminated(self, next_state: Tensor) -> Tensor:
        out_of_time = next_state[..., 2] > 1 - 0.5 / self.episode_length
        return (next_state[..., 3] > 0.5) | self.at_goal(next_state) | out_of_time

    def at_goal(self, state: Tensor) -> Tensor:
        return ((state[..., :2] - self.goal).abs() <= self.settings.goal_reach).all(-1)

    def describe(self, state: Tensor) -> Tensor:
        return state[..., :2]

    def constrain(self, state: Tensor) -> Tensor:
        return torch.cat([state[..., :2].clamp(self.corners[0], self.corners[1]), state[..., 2:]], dim=-1)

    def routes(self, states: Tensor) -> list[str]:
        """Where each path last crossed `route_x`, among the walls that stand on that line."""
        line = self.settings.route_x
        x, y = states[..., 0] - line, states[..., 1]  # [episodes, time + 1]
        crosses = (x[:, :-1] < 0) != (x[:, 1:] < 0)
        heights = torch.lerp(y[:, :-1], y[:, 1:], x[:, :-1] / (x[:, :-1] - x[:, 1:]))
        last_height = heights.gather(1, crosses.cumsum(1).argmax(1, keepdim=True))[:, 0]
        middles = [(y0 + y1) / 2 for (x0, y0), (x1, y1) in self.settings.walls if x0 == x1 == line]
        gaps = ["lower gap", "upper gap"] if len(middles) == 3 else [f"gap {n}" for n in range(1, len(middles))]
        names = ["below", *gaps, "above"]
        return [
            names[sum(middle < height for middle in middles)] if crossed else "none"
            for height, crossed in zip(last_height.tolist(), crosses.any(1).tolist(), strict=True)
        ]

    def layout(self) -> Layout:
        (x, y), reach = self.settings.goal, self.settings.goal_reach
        (left, right), (bottom, top) = self.settings.arena
        return {
            "arena": [((left, bottom), (right, top))],
            "walls": list(self.settings.walls),
            "goals": [((x - reach, y - reach), (x + reach, y + reach))],
        }


def segments_touch(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    """Whether segment a-b meets segment c-d, ends and overlaps included: `[..., 2]` each -> `[...]`."""

    def cross(u: Tensor, v: Tensor) -> Tensor:
        return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]

    move, wall, gap = b - a, d - c, c - a
    turn, off_move, off_wall = cross(move, wall), cross(move, gap), cross(gap, wall)
    straddle = (off_move * (off_move + turn) <= 0) & (off_wall * (off_wall - turn) <= 0)
    # Segments on one line always straddle; their boxes tell whether they overlap.
    boxes_meet = (torch.minimum(a, b) <= torch.maximum(c, d)) & (torch.maximum(a, b) >= torch.minimum(c, d))
    return straddle & boxes_meet.all(-1)
