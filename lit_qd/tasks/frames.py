"""The coordinates in which a surrogate sees a state and predicts its change."""

from collections.abc import Collection, Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class WorldFrame(nn.Module):
    """The state as it is. Readouts are not inputs, and are predicted outright."""

    def __init__(self, state_size: int, readouts: int) -> None:
        super().__init__()
        self.carried, self.readouts = state_size - readouts, readouts

    def inputs(self, state: Tensor) -> Tensor:
        return state[..., : self.carried]

    def change(self, state: Tensor, next_state: Tensor) -> Tensor:
        """`[..., state_size]`."""
        return next_state - pad(state[..., : self.carried], (0, self.readouts))

    def moved(self, state: Tensor, change: Tensor) -> Tensor:
        """The inverse of `change`."""
        return change + pad(state[..., : self.carried], (0, self.readouts))


class SlidingFrame(WorldFrame):
    """For a base that slides along flat ground. A step is the same wherever it is, so its place is no input."""

    def __init__(self, state_size: int, readouts: int, place: Collection[int]) -> None:
        super().__init__(state_size, readouts)
        self.kept = column_runs(column for column in range(self.carried) if column not in place)

    def inputs(self, state: Tensor) -> Tensor:
        return at_runs(state, self.kept)


class HeadingFrame(WorldFrame):
    """For a free body on flat ground, whose joint comes first. The last readout is the x velocity over the step.

    A step is the same wherever the body is and whichever way it faces, so it is learned once, from the body's
    own place and heading. The heading is still an input, since walls break the symmetry.
    """

    partner: Tensor  # [carried]: the column that a turn mixes each with
    terms: Tensor  # [5, 2, carried]: for each of `_heading`'s numbers, a column's own weight and its partner's

    def __init__(self, state_size: int, readouts: int, nq: int, step_seconds: float) -> None:
        super().__init__(state_size, readouts)
        self.step_seconds = step_seconds
        # A turn mixes columns in pairs: (a, b) -> (cos a - sin b, cos b + sin a). The orientation takes half the angle,
        # and MuJoCo already gives the angular velocity in the body's frame.
        partner, terms = torch.arange(self.carried), torch.zeros(5, 2, self.carried)
        terms[0, 0] = 1
        for a, b, half in ((0, 1, 0), (nq, nq + 1, 0), (3, 6, 1), (4, 5, 1)):
            partner[a], partner[b] = b, a
            terms[0, 0, [a, b]], terms[1 + 2 * half, 0, [a, b]] = 0, 1
            terms[2 + 2 * half, 1, a], terms[2 + 2 * half, 1, b] = -1, 1
        self.register_buffer("partner", partner, persistent=False)
        self.register_buffer("terms", terms, persistent=False)

    def inputs(self, state: Tensor) -> Tensor:
        heading = _heading(state)
        return torch.cat([self._turned(state, heading, -1)[..., 2:], heading[..., 1:3]], dim=-1)

    def change(self, state: Tensor, next_state: Tensor) -> Tensor:
        step = self._turned(next_state - state, _heading(state), -1)
        return pad(torch.cat([step, next_state[..., self.carried : -1]], dim=-1), (0, 1))

    def moved(self, state: Tensor, change: Tensor) -> Tensor:
        step, carried = self._turned(change, _heading(state), 1), self.carried
        return torch.cat([state[..., :carried] + step, change[..., carried:-1], step[..., :1] / self.step_seconds], -1)

    def _turned(self, state: Tensor, heading: Tensor, way: int) -> Tensor:
        """All but the readouts, turned about the vertical by the heading, or back by it if `way` is -1."""
        with torch.autocast(state.device.type, enabled=False):
            own, other = (heading @ self.terms.flatten(1)).chunk(2, dim=-1)
        partner = state.gather(-1, self.partner.expand(own.shape))
        return torch.addcmul(own * state[..., : self.carried], other, partner, value=way)


def _heading(state: Tensor) -> Tensor:
    """`[..., 5]`: 1, then the cosine and sine of the turn about the vertical, and of half of it."""
    w, z = state[..., 3], state[..., 6]
    scale = (w * w + z * z).clamp(min=1e-24).rsqrt()
    w, z = w * scale, z * scale
    return torch.stack([torch.ones_like(w), w * w - z * z, 2 * w * z, w, z], dim=-1)


def column_runs(columns: Iterable[int]) -> list[slice]:
    """Neighbours joined. Unlike a tensor of indices, slices serve on any device."""
    runs: list[slice] = []
    for column in columns:
        start = runs.pop().start if runs and runs[-1].stop == column else column
        runs.append(slice(start, column + 1))
    return runs


def at_runs(state: Tensor, runs: list[slice]) -> Tensor:
    return state[..., runs[0]] if len(runs) == 1 else torch.cat([state[..., run] for run in runs], dim=-1)
