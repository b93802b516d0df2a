"""An episode in a few points, and how far apart two such outlines are."""

import torch
from torch import Tensor
from torch.nn.functional import pad

POINTS = 32
PAIRS_AT_ONCE = 2**12


def outline(steps: Tensor, length: Tensor, points: int) -> Tensor:
    """Means over equal shares of each episode's `length` steps: `[..., time, size]`, `[...]` -> `[..., points, size]`.

    A mean evens out a gait's cycle. An episode with fewer steps than points repeats them.
    """
    edges = length.unsqueeze(-1) * torch.arange(points + 1, device=steps.device) // points
    first, after = edges[..., :-1, None], torch.maximum(edges[..., 1:], edges[..., :-1] + 1).unsqueeze(-1)
    time = torch.arange(steps.shape[-2], device=steps.device)
    with torch.autocast(steps.device.type, enabled=False):
        return (((first <= time) & (time < after)) / (after - first)) @ steps.nan_to_num(0, 0, 0)


def frechet(gaps: Tensor) -> Tensor:
    """How far two walkers must part if each may take any pace, but never go back. So order counts, and pace does not.

    `gaps`, `[..., points, points]`, holds the distance from each point of one path to each of the other.
    """
    points = gaps.shape[-1]
    # Sheared, so that the cells which do not depend on each other lie in one column.
    sheared = pad(gaps, (0, points), value=torch.inf).flatten(-2)[..., :-points].unflatten(-1, (points, -1))
    before = now = torch.full_like(sheared[..., 0], torch.inf)
    for step, column in enumerate(sheared.unbind(-1)):
        from_above = pad(torch.minimum(before, now)[..., :-1], (1, 0), value=torch.inf if step else 0)
        before, now = now, torch.maximum(column, torch.minimum(now, from_above))
    return now[..., -1]


def distances(outlines: Tensor) -> Tensor:
    """`[policies, episodes, points, size]` -> `[policies, policies]`: the median over episodes on shared seeds."""
    apart = outlines.new_zeros(len(outlines), len(outlines))
    for left, right in torch.triu_indices(len(apart), len(apart), 1).split(
        max(1, PAIRS_AT_ONCE // outlines.shape[1]), dim=1
    ):
        apart[left, right] = apart[right, left] = frechet(torch.cdist(outlines[left], outlines[right])).median(1).values
    return apart


def widest_gaps(apart: Tensor) -> Tensor:
    """For each pair, the widest gap on the best chain of others from one to the other: `[policies, policies]`.

    Variants of one way are linked by all those between them, however far apart they are. Two ways are not.
    """
    for between in range(len(apart)):
        apart = torch.minimum(apart, torch.maximum(apart[:, between, None], apart[between]))
    return apart
