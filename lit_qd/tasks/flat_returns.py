"""Remarks on a task whose episodes all earn the same. A sparse reward does at first, so it waits."""

import warnings

from torch import Tensor

PATIENCE = 2000
"""Episodes."""


class FlatReturns:
    """True while every return that it has seen is the same, and it has not said so."""

    def __init__(self) -> None:
        self.returns: set[float] = set()
        self.episodes, self.remarked = 0, False

    def __bool__(self) -> bool:
        return len(self.returns) < 2 and not self.remarked

    def note(self, fitness: Tensor) -> None:
        finite = fitness[fitness.isfinite()]
        self.returns.update(finite.unique()[:2].tolist())
        self.episodes += len(finite)
        if self.episodes >= PATIENCE:
            self.remark()

    def remark(self) -> None:
        if self and self.returns:
            self.remarked = True
            warnings.warn(
                f"The reward has never varied: all {self.episodes:,} episodes so far returned {min(self.returns):g}, "
                "so no policy is better than another. Unless the reward is sparse, check that it depends on actions.",
                stacklevel=1,
            )
