"""P3S (Jung et al., 2020): the other members are drawn toward the best, but never onto it."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.episodes import Episodes
from lit_qd.settings.config import Config
from lit_qd.settings.population import P3sSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

WEIGHT_LIMIT = 1024
PROBE_STATES = 256


def adapted_weight(weight: float, spread: float, change: float, min_distance: float) -> float:
    """Keeps the members' distance from the best near twice their own recent change."""
    target = max(2 * change, min_distance)
    if weight and spread > 1.5 * target:
        return min(2 * weight, WEIGHT_LIMIT)
    if weight and spread < target / 1.5:
        return max(weight / 2, 1 / WEIGHT_LIMIT)
    return weight


class P3s(Independent):
    Settings = P3sSettings
    saved: ClassVar = ["weight", "best", "chosen_at", "recent_returns"]
    settings: P3sSettings
    at_boundary: Tensor  # [members, parameters]: the actors when the best was last chosen
    leader: Tensor  # the best of those, in every row
    pull: Tensor  # [members]: the weight, and 0 for the best

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        self.weight = self.settings.initial_weight
        self.best: int | None = None
        self.chosen_at = 0.0
        self.recent_returns = torch.empty(self.members, 0)
        self.register_buffer("at_boundary", self.learner.weights.detach().clone())
        self.register_buffer("leader", self.learner.weights.detach().clone())
        self.register_buffer("pull", torch.zeros(self.members))
        self.learner.regulariser = self.loss

    def loss(self, loss: Tensor, observation: Tensor) -> Tensor:
        return (loss + self.pull * self.learner.divergence(observation, self.leader)).sum()

    @torch.no_grad()
    def diversify(self, episodes: Episodes) -> tuple[None, Metrics]:
        settings, learner = self.settings, self.learner
        returns = torch.cat([self.recent_returns, self.of_every_rank(episodes.fitness).cpu()], dim=1)
        self.recent_returns = returns[:, -settings.recent_episodes :].clone()
        if self.best is None or learner.on_policy or learner.steps - self.chosen_at >= settings.period:
            if self.best is not None:
                observation = self.learner.inputs(self.replay.sample(self.members, PROBE_STATES).state)
                spread, change = (
                    float(distributed.mean(learner.divergence(observation, other)[self.followers].mean()))
                    for other in (self.leader, self.at_boundary)
                )
                self.weight = adapted_weight(self.weight, spread, change, settings.min_distance)
            self.best = int(self.recent_returns.nanmean(1).nan_to_num(-torch.inf).argmax())
            self.chosen_at = learner.steps
            self.at_boundary.copy_(learner.weights)
            self.leader.copy_(learner.weights[self.best])
        self.pull.copy_(self.schedule(self.weight) * self.followers)
        assert self.best is not None
        return None, {"p3s_weight": self.weight, "p3s_best": self.best}

    @property
    def followers(self) -> Tensor:
        assert self.best is not None
        return torch.arange(self.members, device=self.device) != self.best
