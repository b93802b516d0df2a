"""Children of two elites: iso+line (Vassiliades and Mouret, 2018), or a user's function in its place."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lit_qd.errors import InputError
from lit_qd.qd.emitters.base import Emitter, Search
from lit_qd.qd.noise import NoiseTable


class IsoLine(nn.Module):
    """child = parent + iso_sigma N(0, I) + line_sigma N(0, 1) (partner - parent), written over the parents."""

    def __init__(self, parameters: int, iso_sigma: float, line_sigma: float) -> None:
        super().__init__()
        self.noise = NoiseTable(parameters)
        self.iso_sigma, self.line_sigma = iso_sigma, line_sigma

    def forward(self, parents: Tensor, partners: Tensor) -> Tensor:
        along = self.line_sigma * torch.randn(len(parents), 1, device=parents.device)
        return parents.lerp_(partners, along).add_(self.noise(len(parents)), alpha=self.iso_sigma)


class Variation(Emitter):
    name = "iso_line"
    splits_work = True

    def __init__(self, search: Search, vary: Callable[[Tensor, Tensor], Tensor]) -> None:
        """`vary` takes parents and partners, `[children, parameters]` each, to children."""
        super().__init__(search)
        self.vary = vary

    def ask(self, count: int) -> Tensor:
        parents = self.archive.sample(count).genotype
        children = self.vary(parents, self.archive.sample(count).genotype) if count else parents
        if not isinstance(children, Tensor) or children.shape != parents.shape:
            raise InputError(f"algorithm.variation should return a tensor of its parents' shape, {(*parents.shape,)}.")
        return children
