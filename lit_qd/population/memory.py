"""Pays an episode for being unlike what members did before, so that a new try does not repeat an old one."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes, usable_states
from lit_qd.diversity.matrix import kernel_gain
from lit_qd.learners.base import Bonus
from lit_qd.networks.state import ObservationScaler, standardised
from lit_qd.networks.stateful import Stateful
from lit_qd.settings.population import MemorySettings
from lit_qd.tasks.base import Task

EPISODES_AT_ONCE = 1024


class NoveltyMemory(Stateful):
    """Members' earlier embeddings, newest first."""

    saved: ClassVar = ["remembered"]
    rows: Tensor

    def __init__(self, size: int, settings: MemorySettings) -> None:
        super().__init__()
        self.settings, self.remembered = settings, 0
        self.register_buffer("rows", torch.zeros(settings.memory_size, size))

    def remember(self, rows: Tensor, iteration: int) -> None:
        """`[members, size]`."""
        if iteration % self.settings.memory_every == 0:
            self.rows.copy_(torch.cat([rows, self.rows])[: len(self.rows)])
            self.remembered = min(self.remembered + len(rows), len(self.rows))

    def gain(self, embedding: Tensor, project: Callable[[Tensor], Tensor] = torch.clone) -> Tensor:
        """What each would add to the log det of a kernel over the remembered, once `project` has made them alike."""
        earlier, length = project(self.rows[: self.remembered]), self.settings.memory_length
        return torch.cat([kernel_gain(part, earlier, length) for part in embedding.split(EPISODES_AT_ONCE)])


class MeanStepMemory(nn.Module):
    """For a method with no embedding of its own: an episode is its mean standardised observation and mean action."""

    def __init__(self, task: Task, settings: MemorySettings) -> None:
        super().__init__()
        self.observe, self.observation_size = task.observe, task.observation_size
        self.scaled = ObservationScaler(task.observations)
        self.memory = NoveltyMemory(task.observation_size + task.actions.size, settings)

    def embed(self, mean_step: Tensor) -> Tensor:
        observation, action = mean_step.tensor_split([self.observation_size], dim=-1)
        return torch.cat([self.scaled(observation), action], dim=-1)

    def remember(self, episodes: Episodes, replay: EpisodeReplay, iteration: int) -> None:
        """It keeps raw means, since the scale goes on changing."""
        self.scaled.update(self.observe(usable_states(episodes)))
        fresh = replay.newest(replay.fresh)
        own = replay.owned(fresh).unsqueeze(-1)
        self.memory.remember(distributed.mean((own * replay.stored.mean_step[fresh]).sum(1) / own.sum(1)), iteration)

    def added_to(self, bonus: Bonus, replay: EpisodeReplay, weight: Tensor) -> Bonus:
        """Novelty takes `weight`, `[members]`, of each one's objective. Return and `bonus` share the rest as before."""
        novelty = standardised(self.memory.gain(self.embed(replay.stored.mean_step[bonus.pool]), self.embed))
        kept = (1 - weight) * bonus.weight
        value = (kept.unsqueeze(1) * bonus.value + weight.unsqueeze(1) * novelty) / (kept + weight).clamp(min=1e-12)[
            :, None
        ]
        return Bonus(bonus.pool, value, kept + weight)
