"""The coordinates in which a surrogate sees a state and predicts its change."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad


class WorldFrame:
    """The state as it is. Readouts are not inputs, and are predicted outright."""

    def __init__(self, state_size: int, readouts: int) -> None:
        self.carried, self.readouts = state_size - readouts, readouts

    def inputs(self, state: Tensor) -> Tensor:
        return state[..., : self.carried]

    def change(self, state: Tensor, next_state: Tensor) -> Tensor:
        """`[..., state_size]`."""
        return next_state - pad(state[..., : self.carried], (0, self.readouts))

    def apply(self, state: Tensor, change: Tensor) -> Tensor:
        """The inverse of `change`."""
        return change + pad(state[..., : self.carried], (0, self.readouts))


class HeadingFrame(WorldFrame):
    """For a free body on flat ground, whose state is [qpos, qvel, x velocity over the step].

    A step is the same wherever the body is and whichever way it faces, so it is learned once, from the body's
    own place and heading. The heading is still an input, since walls break the symmetry.
    """

    def __init__(self, nq: int, nv: int, step_seconds: float) -> None:
        super().__init__(nq + nv + 1, 1)
        self.nq, self.step_seconds = nq, step_seconds

    def inputs(self, state: Tensor) -> Tensor:
        w, z = _heading(state)
        return torch.cat([self._turned(state, w, -z)[..., 2:], w * w - z * z, 2 * w * z], dim=-1)

    def change(self, state: Tensor, next_state: Tensor) -> Tensor:
        w, z = _heading(state)
        return pad(self._turned(next_state - state, w, -z), (0, 1))

    def apply(self, state: Tensor, change: Tensor) -> Tensor:
        step = self._turned(change, *_heading(state))
        return torch.cat([state[..., :-1] + step, step[..., :1] / self.step_seconds], dim=-1)

    def _turned(self, state: Tensor, w: Tensor, z: Tensor) -> Tensor:
        """[qpos, qvel] turned about the vertical by the quaternion (w, 0, 0, z). It is linear in the state."""
        cos, sin, nq = w * w - z * z, 2 * w * z, self.nq
        x, y, height, qw, qx, qy, qz = state[..., :7].split(1, dim=-1)
        vx, vy = state[..., nq : nq + 2].split(1, dim=-1)
        orientation = w * qw - z * qz, w * qx - z * qy, w * qy + z * qx, w * qz + z * qw
        # MuJoCo already gives the angular velocity in the body's frame.
        return torch.cat(
            [
                *(cos * x - sin * y, sin * x + cos * y, height, *orientation, state[..., 7:nq]),
                *(cos * vx - sin * vy, sin * vx + cos * vy, state[..., nq + 2 : -1]),
            ],
            dim=-1,
        )


def _heading(state: Tensor) -> tuple[Tensor, Tensor]:
    """The w and z of the orientation's turn about the vertical, `[..., 1]` each."""
    turn = normalize(state[..., 3:7:3], dim=-1)
    return turn[..., :1], turn[..., 1:]
