"""NS-ES, NSR-ES and NSRA-ES (Conti et al., 2018): ES agents that climb novelty as well as reward."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.es import Es, centred_ranks
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.emitters.base import Results
from lit_qd.qd.scoring import novelty
from lit_qd.settings.config import Config
from lit_qd.settings.qd import NoveltyEsFamily, NsEsSettings, NsraEsSettings, NsrEsSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

MIN_GAIN = 1e-3
"""Against a wall the return still creeps up in its last digits, which must not count as progress."""


class NsEs(Es):
    Settings: ClassVar[Any] = NsEsSettings
    saved: ClassVar = ["reward_weight", "visited", "places"]
    settings: NoveltyEsFamily
    reward_weight = 0.0

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        self.play_agents = Rollout(self.task, self.actor)
        self.visited = torch.empty(0)
        """The descriptor of each agent after each of its steps, `[steps, descriptor_size]`."""
        self.places = torch.empty(0)
        """Each agent's latest."""

    def assess(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Agents' own fitness and descriptor. The search reads them, so they count against the budget."""
        episodes = self.play_agents(weights)
        self.counters.evaluations += len(weights) * distributed.world_size()
        self.counters.env_steps += int(distributed.total(episodes.length.sum()))
        return distributed.mean(episodes.fitness[:, 0]), distributed.mean(episodes.descriptor[:, 0]).nan_to_num(0).cpu()

    def propose(self) -> Plan:
        if not len(self.visited):
            self.places = self.assess(torch.cat(list(self.agents)))[1]
            self.visited = self.places.clone()
        chances = novelty(self.places, self.visited, self.settings.neighbours) + 1e-12
        self.agent = int(torch.multinomial(chances, 1, generator=self.shared_random))
        return super().propose()

    def utilities(self, results: Results) -> Tensor:
        novel = novelty(results.descriptor, self.visited.to(self.device), self.settings.neighbours)
        return torch.lerp(centred_ranks(novel), centred_ranks(results.fitness), self.reward_weight)

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        metrics = super().learn(episodes, steps)
        fitness, descriptor = self.assess(self.agents[self.agent])
        self.places[self.agent] = descriptor[0]
        self.visited = torch.cat([self.visited, descriptor])
        self.adapt(float(fitness))
        return metrics | {"agent_return": float(fitness), "reward_weight": self.reward_weight}

    def adapt(self, fitness: float) -> None:
        pass


class NsrEs(NsEs):
    Settings = NsrEsSettings
    reward_weight = 0.5


class NsraEs(NsEs):
    """Follows reward while that pays, and turns to novelty when stuck."""

    Settings = NsraEsSettings
    saved: ClassVar = ["best", "stuck_for"]
    settings: NsraEsSettings
    reward_weight = 1.0
    best = -torch.inf
    stuck_for = 0

    def adapt(self, fitness: float) -> None:
        if fitness - MIN_GAIN * abs(fitness) > self.best:
            self.best, self.stuck_for = fitness, 0
            self.reward_weight = min(1.0, self.reward_weight + self.settings.weight_step)
            return
        self.stuck_for += 1
        if self.stuck_for > self.settings.patience:
            self.reward_weight, self.stuck_for = max(0.0, self.reward_weight - self.settings.weight_step), 0
