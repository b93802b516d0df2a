"""A policy's memory: a fixed summary of its episode so far.

It is only more state. Nothing in it is learned, so every learner, archive and surrogate takes it as it takes any
observation, with no gradient through time. Saved policies rely on this very layout.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

BLOCKS = ("now", "change", "recent", "mean", "first", "least", "most")
"""Each has a number for each number observed. The last action and the clock follow them."""
RECENT_RATE = 0.1
DAMPING = 10.0
TICK = 2**-7
"""What a step adds to the clock: exact in float32, and small enough for a network with unscaled inputs."""


def summary_size(observed: int, actions: int) -> int:
    """It is all that the network sees, and it begins with the present observation."""
    return len(BLOCKS) * observed + actions + 1


def damping(summaries: Tensor, observed: int) -> Tensor:
    """`[summary_size]` factors for the spreads that scale a network's inputs, from summaries `[steps, summary_size]`.

    The history of a column of plain noise is yet more inputs of noise, which a search by mutation is slow to silence.
    So they start quieter. A first value that stands out from the noise after it may be a cue, and is left alone.
    """
    now, change, _, mean = summaries[:, : 4 * observed].double().chunk(4, dim=1)
    squares, steps = (now - now.mean(0)).square(), summaries[:, -1:] / TICK
    variance = squares.mean(0)
    forgets = change.square().mean(0) > 1.5 * variance
    has_no_peaks = squares.square().mean(0) < 4.5 * variance.square()
    averages_out = (steps * (mean - now.mean(0)).square()).mean(0) < 2 * variance
    is_noise = forgets & has_no_peaks & averages_out
    starts = now[steps[:, 0] == 1]
    repeats = (starts.sort(0).values.diff(dim=0) == 0).any(0)
    stands_out = repeats | ((starts - now.mean(0)).square().mean(0) > 2.5 * variance)
    damped = {"now": torch.zeros_like(is_noise), "first": is_noise & ~stands_out}
    factors = torch.where(torch.cat([damped.get(name, is_noise) for name in BLOCKS]), DAMPING, 1.0)
    return pad(factors, (0, summaries.shape[1] - len(factors)), value=1)


def having_seen(summary: Tensor, observation: Tensor) -> Tensor:
    """`[..., summary_size]`, `[..., observed]` -> the next summary. One of zeros starts an episode."""
    size = observation.shape[-1]
    end, clock = len(BLOCKS) * size, summary[..., -1:]
    # An episode begins as if its first observation had always held, so that no block starts from an arbitrary 0.
    blocks = torch.where(
        clock.unsqueeze(-1) == 0, observation.unsqueeze(-2), summary[..., :end].unflatten(-1, (-1, size))
    )
    before, _, recent, mean, first, least, most = blocks.unbind(-2)
    clock = clock + TICK
    return torch.cat(
        [
            observation,
            observation - before,
            recent + RECENT_RATE * (observation - recent),
            mean + TICK / clock * (observation - mean),
            first,
            torch.minimum(least, observation),
            torch.maximum(most, observation),
            summary[..., end:-1],
            clock,
        ],
        dim=-1,
    )


def having_done(summary: Tensor, action: Tensor) -> Tensor:
    """`action` is `[..., actions]`, one-hot or in [-1, 1]."""
    return torch.cat([summary[..., : -1 - action.shape[-1]], action, summary[..., -1:]], dim=-1)
