"""Heated sampling: Eq. 3 and 4 of the DDM paper."""

import torch
from torch import Tensor

from lit_qd.networks.moments import standardised


def heated_probabilities(returns: Tensor, own: Tensor, temperature: float, standardise: bool = True) -> Tensor:
    """Eq. 4, sigmoid(r)^(1/T) normalised over each member's own episodes.

    `returns` is `[episodes]`; `own` and the result are `[members, episodes]`. On raw returns the sigmoid
    saturates and T does nothing, so they are standardised first by default.
    """
    returns = returns.expand(own.shape)
    heat = torch.nn.functional.logsigmoid(standardised(returns, own) if standardise else returns) / temperature
    return heat.masked_fill(~own, -torch.inf).softmax(-1)


def heated_sample(returns: Tensor, own: Tensor, count: int, temperature: float, standardise: bool = True) -> Tensor:
    """Eq. 3: the indices of `count` episodes for each member, `[members, count]`."""
    return torch.multinomial(heated_probabilities(returns, own, temperature, standardise), count, replacement=True)
