"""Which returns count as good."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.networks.state import RunningMoments
from lit_qd.networks.stateful import Stateful


class Standing(Stateful):
    """The best and the mean of all training returns so far."""

    saved: ClassVar = ["best"]

    def __init__(self, margin: float) -> None:
        super().__init__()
        self.margin, self.best = margin, -torch.inf
        self.returns = RunningMoments(1)

    def update(self, returns: Tensor) -> Tensor:
        """Takes this rank's, `[members, episodes]`. Gives who came near the best on any rank, `[members]`."""
        self.returns.update(returns[returns.isfinite()].unsqueeze(1))
        returns = distributed.gather(returns, dim=1).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        self.best = max(self.best, float(returns.max()))
        return self.near_best(returns).any(1)

    def near_best(self, returns: Tensor) -> Tensor:
        """Within the margin's share of the best's lead over the mean."""
        return returns >= self.best - self.margin * (self.best - self.returns.mean)
