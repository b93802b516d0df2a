"""An emitter that shares a batch among others."""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.qd.emitters.base import Emitter, Results, Search, ask_share, tell_all

MEMORY = 0.7
LEAST_SHARE = 0.02
"""Enough for an emitter that has fallen behind to show when it pays again."""


class Mixture(Emitter):
    """Each emitter is asked for its share. What one falls short by goes to those after it.

    If it is `adaptive`, a share is its usual size times the square of what each of that emitter's children has lately
    added to the QD-score, so one that does not help soon costs little.
    """

    saved: ClassVar = ["tallies", "least"]
    name = None
    splits_work = True

    def __init__(self, search: Search, usual: Sequence[tuple[Emitter, float]], adaptive: bool = False) -> None:
        """`usual`: each emitter, with its share when all do equally well."""
        super().__init__(search)
        self.emitters, self.usual = [emitter for emitter, _ in usual], [share for _, share in usual]
        self.parts, self.adaptive = nn.ModuleList(self.emitters), adaptive
        self.least = [LEAST_SHARE] * len(usual)
        self.tallies = [[0.0, 0.0] for _ in usual]
        """For each emitter, its recent gain and its recent children."""
        self.counts: list[int] = []
        """Of each emitter's children in the last batch, on each rank."""

    @property
    def shares(self) -> list[float]:
        gain, children = (sum(column) for column in zip(*self.tallies, strict=True))
        if not (self.adaptive and gain > 0):
            return self.usual
        # Each is credited with one more child that did as well as the mean, since its own may be few.
        rates = [(own + gain / children) / (count + 1) / (gain / children) for own, count in self.tallies]
        weights = [usual * rate**2 for usual, rate in zip(self.usual, rates, strict=True)]
        spare = 1 - sum(self.least)
        return [least + spare * weight / sum(weights) for least, weight in zip(self.least, weights, strict=True)]

    def ask(self, count: int) -> Tensor:
        children: list[Tensor] = []
        shares = self.shares
        for index, emitter in enumerate(self.emitters[:-1]):
            left = count - sum(map(len, children))
            wanted = round(left * shares[index] / sum(shares[index:])) if shares[index] else 0
            children.append(ask_share(emitter, min(max(wanted, int(self.adaptive)), left)))
        children.append(ask_share(self.emitters[-1], count - sum(map(len, children))))
        self.counts = [len(part) for part in children]
        return torch.cat(children)

    def tell(self, results: Results) -> dict[str, Any]:
        ranks, metrics = distributed.world_size(), dict[str, Any]()
        columns = [column.unflatten(0, (ranks, sum(self.counts))).split(self.counts, dim=1) for column in results]
        for emitter, tally, parts in zip(self.emitters, self.tallies, zip(*columns, strict=True), strict=True):
            own = Results(*(part.flatten(0, 1) for part in parts))
            metrics |= tell_all(emitter, own)
            if self.adaptive:
                tally[0] = MEMORY * tally[0] + float(own.improvement.where(own.added, 0).clamp(min=0).sum())
                tally[1] = MEMORY * tally[1] + len(own.added)
        return metrics
