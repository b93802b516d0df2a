"""Which returns count as good, and who has stopped improving."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd.networks.stateful import Stateful

GAIN = 0.03
"""Of the best's lead. A smaller rise is no improvement."""


class Standing(Stateful):
    """Tensors are `[members]`, on the CPU. Times are iterations."""

    saved: ClassVar = ["floor", "best", "best_record", "best_improved", "exploring", "greedy", "records", "improved"]

    def __init__(self, members: int) -> None:
        super().__init__()
        self.floor: float | None = None
        """The mean return of the first episodes, which are close to random."""
        self.best = self.best_record = -torch.inf
        self.best_improved = 0
        self.exploring = self.greedy = torch.full((members,), torch.nan)
        """Smoothed returns with exploration, in which learning shows sooner, and without."""
        self.records, self.improved = torch.full((members,), -torch.inf), torch.zeros(members)

    def update(self, training: Tensor, greedy: Tensor, time: int, rate: float) -> None:
        """Takes each member's mean returns of this iteration, which are NaN if all its episodes failed."""
        if self.floor is None and training.isfinite().any():
            self.floor = float(training.nanmean())
        self.exploring, self.greedy = _smoothed(self.exploring, training, rate), _smoothed(self.greedy, greedy, rate)
        self.best = max([self.best, *self.greedy[self.greedy.isfinite()].tolist()])
        if self.best > self.best_record + GAIN * self.lead:
            self.best_record, self.best_improved = self.best, time
        rose = self.exploring > self.records + GAIN * self.lead
        self.records, self.improved = self.exploring.where(rose, self.records), self.improved.masked_fill(rose, time)

    def clear_records(self, who: Tensor) -> None:
        self.records = self.records.masked_fill(who, -torch.inf)

    def forget(self, who: Tensor) -> None:
        self.clear_records(who)
        self.exploring, self.greedy = (each.masked_fill(who, torch.nan) for each in (self.exploring, self.greedy))

    @property
    def lead(self) -> float:
        return max(0.0, self.best - (self.floor or 0.0))

    def bar(self, share: float) -> float:
        """The return that keeps this share of the best's lead."""
        return self.best - (1 - share) * self.lead

    def quality(self, returns: Tensor) -> Tensor:
        """About 0 for random play, and 1 for the best. Half is by rank, so that a far prize hides no step toward it."""
        floor = self.floor or 0.0
        share = (returns - floor) / max(max(self.best, float(returns.max())) - floor, 1e-30)
        return (share.clamp(-1, 1) + torch.searchsorted(returns.sort().values, returns) / len(returns)) / 2


def _smoothed(old: Tensor, new: Tensor, rate: float) -> Tensor:
    return old.lerp(new, rate).where(old.isfinite(), new).where(new.isfinite(), old)
