"""Walls in the plane of a final descriptor, learned from where imagined episodes go through and real ones never do.

A smooth model leaks: a policy that leans on a wall for a hundred steps gets through by the sum of small errors.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from lit_qd import distributed
from lit_qd.tasks.base import Task

LANES = 50
FACES = 512
MARGIN = 0.05
"""Beyond the bounds, as a share of their span, so that a wall on a bound is seen."""
REACH = 12
"""In faces: how far behind a wall the evidence for it may lie."""
LEAKS = 3
"""Imagined episodes that real ones must fail to follow, in a lane or those beside it."""
DWELL = 3
"""Episodes' worth of real steps spent there. Episodes pile up at a wall, and not where their time ran out."""


class Walls(nn.Module):
    """Each axis is cut by many faces, and each face by a few lanes along the other axis.

    Tensors of faces are `[axis, lane, face]`. Face n lies between bins n - 1 and n.
    """

    columns: Tensor
    low: Tensor
    scale: Tensor
    first_lane: Tensor
    crossed: Tensor  # by a real step, ever
    visits: Tensor  # real steps that ended in the bin above it
    leaks: Tensor  # imagined episodes whose first face that was never crossed was this one
    limits: Tensor  # [axis * lane * bin, 2]: how far down and up a step from there can get

    def __init__(self, columns: Tensor, bounds: tuple[tuple[float, float], ...], episode_length: int) -> None:
        super().__init__()
        self.episode_length = episode_length
        low, high = torch.tensor(bounds).T
        self.register_buffer("columns", columns, persistent=False)
        self.register_buffer("low", low - MARGIN * (high - low), persistent=False)
        self.register_buffer("scale", FACES / (1 + 2 * MARGIN) / (high - low), persistent=False)
        self.register_buffer("first_lane", torch.tensor([0, LANES]), persistent=False)
        self.register_buffer("crossed", torch.zeros(2, LANES, FACES, dtype=torch.bool))
        self.register_buffer("visits", torch.zeros(2, LANES, FACES))
        self.register_buffer("leaks", torch.zeros(2, LANES, FACES))
        self.register_buffer("limits", self._limits(self.crossed))

    @classmethod
    def of(cls, task: Task) -> Walls | None:
        """None unless the descriptor is the last value of two of the state's columns."""
        if task.descriptor_reduce != "final" or task.descriptor_bounds is None or len(task.descriptor_bounds) != 2:
            return None
        state = torch.linspace(-0.3, 0.7, task.state_size)
        matches = (task.describe(state).unsqueeze(1) == state).nonzero()
        are_columns = matches[:, 0].tolist() == [0, 1]
        return cls(matches[:, 1], task.descriptor_bounds, task.episode_length) if are_columns else None

    def forward(self, state: Tensor, next_state: Tensor) -> Tensor:
        """`[rows, state_size]`: `next_state`, stopped at any wall on the way."""
        least, most = self.limits[self._bins(state)].unbind(-1)
        return next_state.index_copy(1, self.columns, next_state.index_select(1, self.columns).clamp(least, most))

    def see_real(self, state: Tensor, next_state: Tensor) -> None:
        """`[rows, state_size]` each. Brings the walls up to date."""
        (start, end), size = self._steps(state, next_state), self.crossed.numel()
        changes = torch.minimum(start, end).flatten().bincount(minlength=size)
        changes -= torch.maximum(start, end).flatten().bincount(minlength=size)
        self.crossed |= distributed.total(changes.cumsum(0).roll(1)).view_as(self.crossed) > 0
        self.visits += distributed.total(end.flatten().bincount(minlength=size)).view_as(self.visits)
        shown = (_nearby(self.leaks) >= LEAKS) & (_nearby(self.visits) >= DWELL * self.episode_length)
        self.limits.copy_(self._limits(shown & ~self.crossed))

    def see_imagined(self, states: Tensor) -> None:
        """`[episodes, time, state_size]`, of policies that will now be played for real."""
        start, end = self._steps(states[:, :-1], states[:, 1:])
        below, above = (each.flatten()[start] for each in _nearest(~self.crossed))
        face = torch.where(end % FACES < below, below, above)
        through = ((end % FACES < below) | (end % FACES >= above)).flatten(1)
        face = (start - start % FACES + face).flatten(1)
        first = face.gather(1, through.byte().argmax(1, keepdim=True))[through.any(1), 0].long()
        self.leaks += distributed.total(first.bincount(minlength=self.leaks.numel())).view_as(self.leaks)

    def _steps(self, state: Tensor, next_state: Tensor) -> tuple[Tensor, Tensor]:
        """The bins that each step leaves and reaches, both in the lane where it began."""
        start = self._bins(state)
        return start, start - start % FACES + self._bins(next_state) % FACES

    def _bins(self, state: Tensor) -> Tensor:
        """`[..., axis]`, as indices into the flattened faces."""
        place = (state.detach().index_select(-1, self.columns) - self.low) * self.scale
        along = place.nan_to_num(0).clamp(0, FACES - 1).long()
        return (along.flip(-1) * LANES // FACES + self.first_lane) * FACES + along

    def _limits(self, closed: Tensor) -> Tensor:
        below, above = _nearest(closed)
        # A little inside, so that rounding leaves a stopped point in its bin.
        faces = torch.stack([below + 0.05, above - 0.05], dim=-1)
        return (faces / self.scale.view(2, 1, 1, 1) + self.low.view(2, 1, 1, 1)).flatten(0, 2)


def _nearby(counts: Tensor) -> Tensor:
    return avg_pool2d(counts, (3, 2 * REACH + 1), 1, (1, REACH), divisor_override=1)


def _nearest(closed: Tensor) -> tuple[Tensor, Tensor]:
    """For each bin, the nearest closed face below it and above it, or an infinity."""
    face = torch.arange(FACES, device=closed.device).float()
    below = torch.where(closed & (face > 0), face, -torch.inf).cummax(-1).values
    above = torch.where(closed, face, torch.inf).flip(-1).cummin(-1).values.flip(-1)
    return below, pad(above[..., 1:], (0, 1), value=torch.inf)
