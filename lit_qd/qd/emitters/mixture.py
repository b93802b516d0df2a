"""Emitters that share a batch among others."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.qd.emitters.base import Emitter, Results, Search, ask_share, tell_all

TRUST_RANGE = (0.05, 0.95)
TRUST_STEP = 0.15
RATE_MEMORY = 0.6


class Mixture(Emitter):
    """Each emitter but the last is asked for its share, and the last fills the batch."""

    name = None
    splits_work = True

    def __init__(self, search: Search, emitters: Sequence[Emitter], shares: Sequence[float]) -> None:
        super().__init__(search)
        self.emitters, self.shares = list(emitters), list(shares)
        self.parts = nn.ModuleList(emitters)
        self.counts: list[int] = []
        """Of each emitter's children in the last batch, on each rank."""

    def ask(self, count: int) -> Tensor:
        *leading, last = self.emitters
        children = [
            ask_share(emitter, round(share * count)) for emitter, share in zip(leading, self.shares, strict=True)
        ]
        children.append(ask_share(last, count - sum(map(len, children))))
        self.counts = [len(part) for part in children]
        return torch.cat(children)

    def tell(self, results: Results) -> dict[str, float]:
        metrics: dict[str, float] = {}
        for emitter, own in zip(self.emitters, self.split(results), strict=True):
            metrics |= tell_all(emitter, own)
        return metrics

    def split(self, results: Results) -> list[Results]:
        """By who made each child."""
        ranks = distributed.world_size()
        columns = [column.unflatten(0, (ranks, sum(self.counts))).split(self.counts, dim=1) for column in results]
        return [Results(*(column.flatten(0, 1) for column in own)) for own in zip(*columns, strict=True)]


class OnTrial(Mixture):
    """A poor model is worse than none, so its children must keep beating plain ones to keep their share."""

    saved: ClassVar = ["shares", "tallies"]

    def __init__(self, search: Search, imagined: Emitter, plain: Emitter, adaptive: bool) -> None:
        super().__init__(search, [imagined, plain], [TRUST_RANGE[1] if adaptive else 1.0])
        self.adaptive = adaptive
        self.tallies = [[0.0, 0.0], [0.0, 0.0]]
        """For each of the two, its recent additions to the archive, and its children."""

    def tell(self, results: Results) -> dict[str, float]:
        metrics = super().tell(results) | {"imagination_trust": self.shares[0]}
        if self.adaptive:
            for tally, own in zip(self.tallies, self.split(results), strict=True):
                tally[0] = RATE_MEMORY * tally[0] + int(own.added.sum())
                tally[1] = RATE_MEMORY * tally[1] + len(own.added)
            imagined, plain = (added / max(1.0, children) for added, children in self.tallies)
            trust = self.shares[0] + (TRUST_STEP if imagined > plain else -TRUST_STEP)
            self.shares = [min(max(trust, TRUST_RANGE[0]), TRUST_RANGE[1])]
        return metrics
