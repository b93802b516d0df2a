"""PGA-MAP-Elites (Nilsson and Cully, 2021): some children climb a TD3 critic in place of mutating."""

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.batch_search import Generation
from lit_qd.algorithms.map_elites import MapElites, Offspring
from lit_qd.collection.replay import Replay
from lit_qd.learners.off_policy import Batch
from lit_qd.learners.td3 import Td3
from lit_qd.qd.variation import GradientOperator
from lit_qd.settings.config import Config
from lit_qd.settings.learners import Td3Settings
from lit_qd.settings.qd import PgaMeSettings, WithCritic
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


class CriticGuided(MapElites):
    """Trains a TD3 critic on the real transitions, and offers `improve`."""

    settings: WithCritic
    replay: Replay

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        settings = self.settings.critic
        td3 = Td3Settings(**settings.model_dump(include=set(Td3Settings.model_fields)))
        self.critic = Td3(self.task, 1, td3, actor_hidden=self.settings.hidden)
        self.ascend = GradientOperator(self.actor, self.critic.action_slope, settings)
        self.keep_transitions(settings.buffer_size)

    def improve(self, parents: Tensor) -> Tensor:
        """The parents' gradient children. TD3's own actor takes the first one's place."""
        settings = self.settings.critic
        actor = self.critic.policies()[: len(parents) if distributed.rank() == 0 else 0]
        with self.timed("gradient"):
            rows = max(1, settings.child_steps) * settings.child_batch_size
            states = self.replay.sample(rows, newest=settings.buffer_size).state
            return torch.cat([actor, self.ascend(parents[len(actor) :], self.task.observe(states))])

    def study(self, generation: Generation) -> Metrics:
        settings = self.settings.critic

        def sample(updates: int) -> Batch:
            steps = self.replay.sample(updates, 1, settings.batch_size, newest=settings.buffer_size)
            return self.critic.batch(steps._replace(continues=settings.discount * steps.continues))

        with self.timed("critic"):
            learned = self.critic.fit(sample, settings.steps)
        return super().study(generation) | learned


class PgaMe(CriticGuided):
    settings: PgaMeSettings

    def offspring(self) -> Offspring:
        mutated = round(self.settings.p_mutation * self.batch_size)
        return {
            "iso_line": self.breed(self.archive, mutated),
            "gradient": self.improve(self.archive.sample(self.batch_size - mutated)),
        }
