"""DDM as its paper has it, Eq. 3 to 8: raw returns, a free embedding, a repaired determinant and a constant beta."""

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.episodes import Episodes
from lit_qd.diversity.encoder import TrajectoryEncoder
from lit_qd.diversity.matrix import Diversity
from lit_qd.diversity.sampling import heated_sample
from lit_qd.learners.base import Bonus
from lit_qd.networks.moments import standardised
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.population import DdmPublishedSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

POOL = 48
"""Of each member's episodes, those that an off-policy learner gets a bonus for in an iteration."""


class DdmPublished(Independent):
    Settings = DdmPublishedSettings
    settings: DdmPublishedSettings
    embeddings: Tensor  # [members, episodes, K]. Each member's first is its row of V.

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        encoder = self.settings.encoder
        self.encoder = TrajectoryEncoder(self.task.observation_size + self.task.actions.size, self.members, encoder)
        self.diversity = Diversity(self.settings.epsilon)
        self.register_buffer("embeddings", torch.zeros(self.members, encoder.episodes, encoder.width))

    def embed(self, episode: Tensor) -> Tensor:
        """Eq. 5, of stored episodes: `[...]` -> `[..., K]`."""
        steps, mask = self.replay.strided(episode, self.settings.encoder.tokens)
        return self.encoder(torch.cat([self.task.observe(steps.state), steps.action], dim=-1), mask)

    def diversify(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        settings, replay, count = self.settings, self.replay, self.settings.encoder.episodes
        recent = replay.newest(max(replay.fresh, self.members * count))  # older ones came from other policies
        returns, own = replay.stored.fitness[recent], replay.owned(recent)
        for _ in range(max(1, settings.encoder.steps)):
            draw = heated_sample(returns, own, count, settings.temperature, standardise=False)  # Eq. 3, 4
            embedding = self.embed(recent[draw])
            loss, accuracy = self.encoder.pseudo_task(embedding)  # Eq. 6, 7
            if settings.encoder.steps:
                self.encoder.optimiser.step(loss)
        self.embeddings.copy_(distributed.gather(embedding.detach())[: self.members])

        # Eq. 8. An episode is paid the diversity that the population would have if a member played like that.
        rows, pool = self.embeddings[:, 0], self.pool(POOL)
        with torch.no_grad():
            worth = standardised(self.diversity.with_each(rows, self.embed(pool)))
        logged = {
            "pseudo_task_loss": loss,
            "pseudo_task_accuracy": accuracy,
            "sampled_return_mean": returns[draw].mean(),
        }
        metrics = {name: float(distributed.mean(value.detach())) for name, value in logged.items()}
        return Bonus(pool, worth, self.schedule(settings.beta)), metrics | self.diversity.metrics(rows)

    def policies(self) -> Policies:
        policies = super().policies()
        policies.extras["embeddings"] = self.embeddings
        return policies
