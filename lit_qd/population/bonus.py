"""Turns episodes' worth to the population's diversity into a reward that a learner can take."""

import torch
from torch import Tensor

from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.learners.base import Learner
from lit_qd.networks.state import standardised
from lit_qd.population.standing import Standing


def pool_with_the_best(replay: EpisodeReplay, standing: Standing, size: int) -> Tensor:
    """So many stored episodes, a quarter of them near the best return, which may be rare."""
    returns = replay.stored.fitness
    if len(returns) <= size:
        return replay.newest(size)
    good = torch.multinomial(standing.near_best(returns) + 1e-12, max(1, size // 4), replacement=True)
    return torch.cat([good, torch.randint(len(returns), (size - len(good),), device=returns.device)])


def standardised_bonus(worth: Tensor, length: Tensor, on_policy: bool) -> Tensor:
    """`[members, episodes]`, `[episodes]`.

    Off policy, a bonus is paid step by step. Paid whole in a few steps, it would make an early fall the best.
    """
    return standardised(worth) * (1.0 if on_policy else (length / length.float().mean()).clamp(max=1))


def ranked_best_bonus(worth: Tensor, returns: Tensor, standing: Standing) -> Tensor:
    """A cost on the good episodes alone: a gain would pay for living long, and a cost on all for dying."""
    good = standing.near_best(returns)
    beaten_by = ((worth.unsqueeze(1) > worth.unsqueeze(2) + 1e-6) & good).sum(-1) / good.sum().clamp(min=1)
    return -(beaten_by * good * (standing.best - returns.min())) / Learner.bonus_unit(returns)
