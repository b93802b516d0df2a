"""The coordinates in which a surrogate sees a state and predicts its change."""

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


class HeadingFrame(WorldFrame):
    """For a free body on flat ground, whose state is [qpos, qvel, x velocity over the step].

    A step is the same wherever the body is and whichever way it faces, so it is learned once, from the body's
    own place and heading. The heading is still an input, since walls break the symmetry.
    """

    partner: Tensor
    terms: Tensor

    def __init__(self, nq: int, nv: int, step_seconds: float) -> None:
        super().__init__(nq + nv + 1, 1)
        self.step_seconds = step_seconds
        # A turn mixes columns in pairs: (a, b) -> (cos a - sin b, cos b + sin a). The orientation takes half the angle,
        # and MuJoCo already gives the angular velocity in the body's frame.
        partner, terms = torch.arange(nq + nv), torch.zeros(5, 2, nq + nv)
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
        return pad(self._turned(next_state - state, _heading(state), -1), (0, 1))

    def moved(self, state: Tensor, change: Tensor) -> Tensor:
        step = self._turned(change, _heading(state), 1)
        return torch.cat([state[..., :-1] + step, step[..., :1] / self.step_seconds], dim=-1)

    def _turned(self, state: Tensor, heading: Tensor, way: int) -> Tensor:
        """[qpos, qvel] turned about the vertical by the heading, or back by it if `way` is -1."""
        with torch.autocast(state.device.type, enabled=False):
            own, other = (heading @ self.terms.flatten(1)).chunk(2, dim=-1)
        partner = state.gather(-1, self.partner.expand(own.shape))
        return torch.addcmul(own * state[..., :-1], other, partner, value=way)


def _heading(state: Tensor) -> Tensor:
    """`[..., 5]`: 1, then the cosine and sine of the turn about the vertical, and of half of it."""
    w, z = state[..., 3], state[..., 6]
    scale = (w * w + z * z).clamp(min=1e-24).rsqrt()
    w, z = w * scale, z * scale
    return torch.stack([torch.ones_like(w), w * w - z * z, 2 * w * z, w, z], dim=-1)
