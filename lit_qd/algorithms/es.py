"""Evolution strategies (Salimans et al., 2017). The archive only watches."""

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.algorithms.batch_search import BatchSearch, Generation
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.networks.adam import Adam
from lit_qd.qd.variation import NoiseTable
from lit_qd.settings.config import Config
from lit_qd.settings.qd import EsFamily
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


def centred_ranks(values: Tensor) -> Tensor:
    """From -0.5 for the lowest to 0.5. Ties share a rank, and NaN ranks lowest."""
    values = values.nan_to_num(-torch.inf)
    ordered = values.sort().values
    rank = (torch.searchsorted(ordered, values) + torch.searchsorted(ordered, values, right=True) - 1) / 2
    return rank / (len(values) - 1) - 0.5


class Es(BatchSearch):
    settings: EsFamily

    def __init__(self, config: Config, task: Task | None = None, agents: int = 1) -> None:
        super().__init__(config, task)
        self.noise = NoiseTable(self.actor.mlp.parameter_count)
        self.agents = nn.ParameterList(row.clone() for row in self.actor.mlp.initial(agents).split(1))
        self.optimisers = nn.ModuleList(Adam([agent], self.settings.learning_rate) for agent in self.agents)
        self.agent = 0
        """The one that this generation moves."""
        self._directions = self._samples = torch.empty(0)

    def scores(self, generation: Generation) -> Tensor:
        """What the agent climbs, for all ranks' samples."""
        return centred_ranks(generation.fitness)

    def propose(self) -> Plan:
        noise = self.noise(self.batch_size // 2)
        self._directions = torch.cat([noise, -noise])
        self._samples = torch.add(self.agents[self.agent].detach(), self._directions, alpha=self.settings.sigma)
        return Plan(self._samples)

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        generation = self.insert(self._samples, episodes)
        scores = self.scores(generation)[distributed.share(self.settings.batch_size)]
        ascent = (scores.unsqueeze(0) @ self._directions).float() / (self.batch_size * self.settings.sigma)
        optimiser = self.optimisers[self.agent]
        assert isinstance(optimiser, Adam)
        optimiser.descend([-ascent])
        return generation.metrics | {"sample_return_mean": float(generation.fitness.nanmean())}
