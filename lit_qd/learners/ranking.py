"""Advantages from whole episodes' ranks, for tasks that pay only at the end. Tensors are `[members, episodes]`."""

import torch
from torch import Tensor

from lit_qd.networks.state import standardised


def ranked_returns(reward: Tensor, discount: float, finite: Tensor) -> Tensor:
    """Each discounted return's standardised rank among its member's, so a large penalty cannot drown small gains.

    `reward` is `[members, episodes, time]`.
    """
    returns = (reward * discount ** torch.arange(reward.shape[2], device=reward.device)).sum(-1)
    wins = (returns.unsqueeze(2) - returns.unsqueeze(1)).sign() * finite.unsqueeze(1)
    return standardised(wins.nansum(-1), finite)


def favouring_the_best(scores: Tensor, temperature: float, finite: Tensor) -> Tensor:
    """Lifts the best far above the rest, so that one rare success outweighs many failures."""
    return standardised((standardised(scores, finite) / temperature).softmax(-1), finite)
