"""QD-RL (Cideron et al., 2020): actors from the Pareto fronts of an archive train on reward or on novelty."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd.algorithms.independent import Independent
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.errors import InputError
from lit_qd.learners.base import Bonus
from lit_qd.memory import require_memory
from lit_qd.networks.moments import standardised
from lit_qd.qd.scoring import finite_mean, novelty
from lit_qd.settings.config import Config
from lit_qd.settings.population import QdRlSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


def pareto_fronts(objectives: Tensor) -> Tensor:
    """`[points, objectives]` -> each point's front, 0 for those that nothing dominates."""
    left, right = objectives.unsqueeze(1), objectives.unsqueeze(0)
    dominates = (left >= right).all(-1) & (left > right).any(-1)
    front = torch.zeros(len(objectives), dtype=torch.long)
    remaining = torch.ones(len(objectives), dtype=torch.bool)
    while (remaining := remaining & dominates[remaining].any(0)).any():
        front += remaining
    return front


class QdRl(Independent):
    """Each member's place keeps its critic: the first half's learn the reward, and the rest's novelty."""

    Settings = QdRlSettings
    saved: ClassVar = ["actors", "returns", "outcomes"]
    settings: QdRlSettings

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        if not self.task.describe(torch.zeros(1, self.task.state_size)).numel():
            raise InputError("algorithm=qd_rl needs task.descriptor, to measure novelty.")
        size = self.settings.archive_size
        require_memory(2 * size * self.learner.weights.shape[1], f"{size:,} actors", "algorithm.archive_size")
        self.actors, self.returns, self.outcomes = torch.empty(0), torch.empty(0), torch.empty(0)
        """The archive, on the CPU."""
        self.seekers = self.members // 2

    def propose(self) -> Plan:
        if len(self.actors) >= self.members and self.counters.iteration % self.settings.period == 0:
            chosen = self.ranking()[: self.members]
            by_return = chosen[self.returns[chosen].argsort(descending=True, stable=True)]
            self.learner.adopt(self.actors[by_return].to(self.device))
        return super().propose()

    def ranking(self) -> Tensor:
        """The archive's entries by front; within one, the best return leads and the rest are shuffled."""
        novel = novelty(self.outcomes, self.outcomes, self.settings.neighbours + 1)
        order = torch.rand(len(novel), generator=self.shared_random) - (self.returns == self.returns.max()).float()
        return (2 * pareto_fronts(torch.stack([self.returns, novel], dim=1)) + order).argsort(stable=True)

    def diversify(self, episodes: Episodes) -> tuple[Bonus, Metrics]:
        if (self.counters.iteration + 1) % self.settings.period == 0 or not len(self.actors):
            self.store(episodes)
        replay, pool = self.replay, self.pool()
        novel = novelty(replay.stored.descriptor[pool], self.outcomes.to(self.device), self.settings.neighbours)
        weight = self.schedule(self.settings.novelty_weight)
        weight[: self.members - self.seekers] = 0
        bonus = Bonus(pool, standardised(novel).expand(self.members, -1), weight)
        return bonus, {"qd_rl_entries": len(self.actors)}

    def store(self, episodes: Episodes) -> None:
        """Adds the actors that played `episodes`. A full archive drops its most dominated entries."""
        fitness, descriptor = (self.of_every_rank(each).cpu() for each in (episodes.fitness, episodes.descriptor))
        returns, outcomes = finite_mean(fitness, fitness), finite_mean(descriptor, fitness)
        finite = returns.isfinite()
        self.actors = torch.cat([self.actors, self.learner.weights.detach().cpu()[finite]])
        self.returns, self.outcomes = (
            torch.cat([self.returns, returns[finite]]),
            torch.cat([self.outcomes, outcomes[finite]]),
        )
        if len(self.actors) > self.settings.archive_size:
            kept = self.ranking()[: self.settings.archive_size]
            self.actors, self.returns, self.outcomes = self.actors[kept], self.returns[kept], self.outcomes[kept]
