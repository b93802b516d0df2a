"""Cheap Gaussian noise for whole batches of genotypes."""

import torch
from torch import Tensor, nn


class NoiseTable(nn.Module):
    """Standard normal vectors as random windows of one long table: ten times cheaper than drawing them."""

    table: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("table", torch.randn(2**21 + 8 * size), persistent=False)

    def forward(self, count: int) -> Tensor:
        """`[count, size]`."""
        windows = self.table.unfold(0, self.size, 1)
        return windows[torch.randint(len(windows), (count,), device=windows.device)]
