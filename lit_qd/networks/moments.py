"""Running statistics, which travel with a module's checkpoint."""

import math

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.networks.spaces import ObservationPart

ROUNDING_NOISE = 1e-12
"""A simulator's float64 leaves this much on a value that should be 0. Scaled up, it would pass for a signal."""
MOST_DEVIATIONS = 10.0


class RunningMoments(nn.Module):
    """The mean and standard deviation of all rows seen on all ranks; 0 and 1 before any."""

    sums: Tensor  # [2 * size + 1]: of the rows, of their squares, and their count
    mean: Tensor  # [size]
    std: Tensor  # [size]

    def __init__(self, size: int, min_std: float = 1e-2) -> None:
        super().__init__()
        self.min_std = min_std
        self.register_buffer("sums", torch.zeros(2 * size + 1, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("std", torch.ones(size))

    def update(self, rows: Tensor) -> None:
        """`[rows, size]`."""
        rows = rows.double()
        self.sums += distributed.total(torch.cat([rows.sum(0), rows.square().sum(0), rows.new_full((1,), len(rows))]))
        mean, square = (self.sums[:-1] / self.sums[-1].clamp(min=1)).chunk(2)
        self.mean.copy_(mean)
        self.std.copy_((square - mean.square()).clamp(min=self.min_std**2).sqrt())

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.std


class Standardiser(RunningMoments):
    """Running moments that assume no unit. What has never varied has no scale to measure, and keeps 1."""

    least: Tensor
    most: Tensor
    varies: Tensor

    def __init__(self, size: int, most_deviations: float = math.inf) -> None:
        """No row seen comes out larger than `most_deviations`, as a rare event otherwise would."""
        super().__init__(size, min_std=0)
        self.most_deviations = most_deviations
        self.register_buffer("least", torch.full((size,), torch.inf))
        self.register_buffer("most", torch.full((size,), -torch.inf))
        self.register_buffer("varies", torch.ones(size, dtype=torch.bool))

    def update(self, rows: Tensor) -> None:
        super().update(rows)
        ends = torch.stack([rows.amin(0), rows.amax(0)] if len(rows) else [self.least, self.most])
        least, most = distributed.gather(ends.unsqueeze(0)).unbind(1)
        self.least.clamp_(max=least.amin(0))
        self.most.clamp_(min=most.amax(0))
        self.varies.copy_(self.most - self.least > ROUNDING_NOISE)
        furthest = torch.maximum(self.most - self.mean, self.mean - self.least)
        self.std.clamp_(min=(furthest / self.most_deviations).clamp(min=ROUNDING_NOISE)).masked_fill_(~self.varies, 1.0)

    def refit(self, rows: Tensor) -> None:
        """Forgets all earlier rows."""
        self.sums.zero_()
        self.least.fill_(torch.inf)
        self.most.fill_(-torch.inf)
        self.update(rows)

    def restore(self, standardised: Tensor) -> Tensor:
        """The inverse of calling it, with what never varied held at its value."""
        return standardised * (self.std * self.varies) + self.mean


class ObservationScaler(Standardiser):
    """Leaves one-hot parts at their own scale: a rare class would otherwise become huge."""

    one_hot: Tensor

    def __init__(self, parts: tuple[ObservationPart, ...]) -> None:
        one_hot = torch.cat([torch.full((part.size,), bool(part.classes)) for part in parts])
        super().__init__(len(one_hot), MOST_DEVIATIONS)
        self.register_buffer("one_hot", one_hot, persistent=False)

    def update(self, rows: Tensor) -> None:
        super().update(rows)
        self.std.masked_fill_(self.one_hot, 1.0)


def standardised(values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Centred and scaled along the last axis, over the entries in `mask`. Equal values and the rest give 0."""
    mask = torch.ones_like(values, dtype=torch.bool) if mask is None else mask
    values = torch.where(mask, values, 0.0).double()
    count = mask.sum(-1, keepdim=True).clamp(min=1)
    centred = (values - values.sum(-1, keepdim=True) / count) * mask
    std = (centred.square().sum(-1, keepdim=True) / count).sqrt()
    # Differences at the level of float32's rounding are not a signal.
    return torch.where(std > 1e-6 * values.abs().amax(-1, keepdim=True), centred / std, 0.0).float()
