"""A robot's flat state under the names that reward terms and users' functions read."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lit_qd.errors import InputError

Sum = tuple[float, tuple[tuple[int, float], ...]]
"""A constant, and weighted columns to add to it."""


@dataclass(frozen=True)
class Columns:
    """Where each quantity lies in the state. Plain numbers, which serve on any device."""

    qpos: slice
    qvel: slice
    act: slice
    contacts: slice
    position: tuple[Sum, Sum, Sum]
    orientation: slice
    up: tuple[float, float, float]
    """The direction, in the body's frame, that points up at the start."""
    joints: dict[str, tuple[slice, slice]]
    sensors: dict[str, slice]


class RobotState:
    """Every quantity keeps the leading axes, `...`, which may be any. A step may be real, or imagined."""

    def __init__(self, state: Tensor, columns: Columns) -> None:
        self._state, self._columns = state, columns

    @property
    def qpos(self) -> Tensor:
        """`[..., nq]`, as in MuJoCo."""
        return self._state[..., self._columns.qpos]

    @property
    def qvel(self) -> Tensor:
        """`[..., nv]`."""
        return self._state[..., self._columns.qvel]

    @property
    def act(self) -> Tensor:
        """`[..., na]`: the actuators' activations."""
        return self._state[..., self._columns.act]

    @property
    def contacts(self) -> Tensor:
        """`[..., feet]`: 1 for a foot that touches something other than the robot."""
        return self._state[..., self._columns.contacts].clamp(0, 1)

    def coordinate(self, axis: int) -> Tensor:
        constant, terms = self._columns.position[axis]
        total = torch.full_like(self._state[..., 0], constant)
        for column, weight in terms:
            total = total + weight * self._state[..., column]
        return total

    @property
    def x(self) -> Tensor:
        return self.coordinate(0)

    @property
    def y(self) -> Tensor:
        return self.coordinate(1)

    @property
    def height(self) -> Tensor:
        return self.coordinate(2)

    @property
    def position(self) -> Tensor:
        """`[..., 3]`: of the base, of a fixed robot's tip, or of `task.body`."""
        return torch.stack([self.x, self.y, self.height], dim=-1)

    @property
    def orientation(self) -> Tensor:
        """`[..., 4]`: a quaternion, w first."""
        return self._state[..., self._columns.orientation]

    @property
    def upright(self) -> Tensor:
        """`[...]`: the cosine of the tilt from the start pose."""
        (w, x, y, z), (a, b, c) = self.orientation.unbind(-1), self._columns.up
        length = self.orientation.square().sum(-1)
        vertical = c - 2 * c * (x * x + y * y) / length
        return vertical + 2 * (a * (x * z - w * y) + b * (y * z + w * x)) / length if a or b else vertical

    @property
    def forward_speed(self) -> Tensor:
        """`[...]`: along x, over the step that led here."""
        return self._state[..., -1]

    def joint(self, name: str) -> Tensor:
        """`[...]` for a hinge or a slide. A ball joint has 4 numbers, and a free joint 7."""
        return self._state[..., _named("joint", self._columns.joints, name)[0]].squeeze(-1)

    def joint_velocity(self, name: str) -> Tensor:
        return self._state[..., _named("joint", self._columns.joints, name)[1]].squeeze(-1)

    def sensor(self, name: str) -> Tensor:
        """`[..., size]`, for one of `task.sensors`."""
        return self._state[..., _named("sensor in task.sensors", self._columns.sensors, name)]


QUANTITIES = tuple(name for name, value in vars(RobotState).items() if isinstance(value, property))


def _named[Found](kind: str, known: dict[str, Found], name: str) -> Found:
    if name not in known:
        raise InputError(f"No {kind} is named {name!r}. There are: {', '.join(known) or 'none'}.")
    return known[name]
