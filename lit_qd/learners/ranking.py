"""Advantages from whole episodes' ranks, for tasks that pay only at the end. Tensors are `[members, episodes]`."""

import torch
from torch import Tensor

from lit_qd.networks.moments import standardised


def wins(scores: Tensor, among: Tensor) -> Tensor:
    """How many of those in the mask `among` each score beats, less how many beat it. Members may share `scores`."""
    beats = (scores.unsqueeze(-2) - scores.unsqueeze(-1)).sign().nan_to_num(0)
    return (among.unsqueeze(-2).double() @ beats.double()).squeeze(-2)


def ranked_returns(reward: Tensor, discount: float, finite: Tensor) -> Tensor:
    """Each discounted return's standardised rank among its member's, so a large penalty cannot drown small gains.

    `reward` is `[members, episodes, time]`.
    """
    returns = (reward * discount ** torch.arange(reward.shape[2], device=reward.device)).sum(-1)
    return standardised(wins(returns, finite), finite)


def favouring_the_best(scores: Tensor, temperature: float, finite: Tensor) -> Tensor:
    """Lifts the best far above the rest, so that one rare success outweighs many failures."""
    return standardised((standardised(scores, finite) / temperature).softmax(-1), finite)
