"""Evolution strategies (Salimans et al., 2017). The archive only watches."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.algorithms.archive_search import ArchiveSearch
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.networks.adam import Adam
from lit_qd.qd.emitters.base import Results
from lit_qd.qd.noise import NoiseTable
from lit_qd.settings.config import Config
from lit_qd.settings.qd import EsFamily, EsSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


def centred_ranks(values: Tensor) -> Tensor:
    """From -0.5 for the lowest to 0.5. Ties share a rank, and NaN ranks lowest."""
    values = values.nan_to_num(-torch.inf)
    ordered = values.sort().values
    rank = (torch.searchsorted(ordered, values) + torch.searchsorted(ordered, values, right=True) - 1) / 2
    return rank / (len(values) - 1) - 0.5


class Es(ArchiveSearch):
    Settings: ClassVar[Any] = EsSettings
    settings: EsFamily

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        self.noise = NoiseTable(self.actor.mlp.parameter_count)
        self.agents = nn.ParameterList(
            row.clone() for row in self.actor.mlp.initial(getattr(self.settings, "agents", 1)).split(1)
        )
        self.optimisers = nn.ModuleList(Adam([agent], self.settings.learning_rate) for agent in self.agents)
        self.agent = 0
        """The one that this generation moves."""
        self._directions = self._samples = torch.empty(0)

    def utilities(self, results: Results) -> Tensor:
        """What the agent climbs, for all ranks' samples."""
        return centred_ranks(results.fitness)

    def admit(self, genotype: Tensor, episodes: Episodes, last: bool) -> Metrics:
        """The agents set out from the best elites."""
        metrics, elites = super().admit(genotype, episodes, last), self.archive.elites()
        for agent, row in zip(self.agents, elites["fitness"].argsort(descending=True, stable=True), strict=False):
            agent.detach().copy_(elites["genotype"][row])
        return metrics

    def propose(self) -> Plan:
        noise = self.noise(self.batch_size // 2)
        self._directions = torch.cat([noise, -noise])
        self._samples = torch.add(self.agents[self.agent].detach(), self._directions, alpha=self.settings.sigma)
        return Plan(self._samples)

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        results, metrics = self.insert(self._samples, episodes)
        utilities = self.utilities(results)[distributed.share(self.settings.batch_size)]
        ascent = (utilities.unsqueeze(0) @ self._directions).float() / (self.batch_size * self.settings.sigma)
        optimiser = self.optimisers[self.agent]
        assert isinstance(optimiser, Adam)
        optimiser.descend([self.settings.weight_decay * self.agents[self.agent].detach() - ascent])
        return metrics | {"sample_return_mean": float(results.fitness.nanmean())}
