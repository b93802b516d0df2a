"""DCRL-ME's two emitters (Faldor et al., 2024), which share a TD3 that is told which descriptor is wanted."""

from dataclasses import replace

import torch
from torch import Tensor

from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.learners.off_policy import Batch
from lit_qd.learners.td3 import Td3
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.cells import Cells
from lit_qd.qd.emitters.base import Emitter, Results, Search
from lit_qd.qd.emitters.critic_gradient import GradientOperator
from lit_qd.settings.qd import CriticSettings


def centred(cells: Cells, descriptor: Tensor) -> Tensor:
    """In [-1, 1]."""
    return 2 * cells.unit(descriptor).float() - 1


class ConditionedGradient(Emitter):
    """Each child climbs the critic's value for its parent's descriptor, so it gets better without leaving its cell.

    A stored episode's descriptor must be the one that it had, followed by the one that it was meant to have.
    """

    name = "gradient"
    splits_work = True
    settings: CriticSettings

    def __init__(self, search: Search, settings: CriticSettings, length_scale: float) -> None:
        super().__init__(search, settings)
        assert isinstance(search.replay, EpisodeReplay)
        self.replay, self.length_scale = search.replay, length_scale
        inputs, *rest = search.actor.mlp.sizes
        actor = replace(
            search.actor, mlp=replace(search.actor.mlp, sizes=(inputs + len(self.archive.cells.bounds), *rest))
        )
        self.critic = Td3(search.task, 1, settings.learner(), actor)
        self.ascend = GradientOperator(search.actor, self.critic.action_slope, settings)
        self.wanted = torch.empty(0)
        """By this rank's last children, `[children, descriptor_size]`."""

    def ask(self, count: int) -> Tensor:
        settings, parents = self.settings, self.archive.sample(count)
        self.wanted = centred(self.archive.cells, parents.descriptor)
        with self.search.timed("gradient"):
            states = self.replay.sample(max(1, settings.child_steps) * settings.child_batch_size).state
            return self.ascend(parents.genotype, self.critic.inputs(states), self.wanted)

    def begin(self) -> dict[str, float]:
        return self.fit_critic()

    def tell(self, results: Results) -> dict[str, float]:
        return self.fit_critic()

    def fit_critic(self) -> dict[str, float]:
        with self.search.timed("critic"):
            return self.critic.fit(self.minibatches, self.settings.steps)

    def minibatches(self, updates: int) -> Batch:
        """A reward counts only as far as its episode ended up where it was meant to, so it must not be negative."""
        replay, settings = self.replay, self.settings
        windows = replay.windows(replay.newest(replay.capacity), (updates, 1, self.critic.rows), 1, settings.discount)
        reached, wanted = replay.stored.descriptor[windows.pick].chunk(2, dim=-1)
        similarity = (-(reached - wanted).norm(dim=-1) / self.length_scale).exp()
        reward = (windows.transitions.reward + self.archive.offset / self.search.task.episode_length).clamp(min=0)
        return self.critic.batch(windows.transitions._replace(reward=similarity * reward)).also_seeing(wanted)


class ConditionedActor(Emitter):
    """TD3's own actor, asked for elites' descriptors."""

    name = "actor"
    splits_work = True

    def __init__(self, search: Search, td3: Td3) -> None:
        super().__init__(search)
        self.td3, self.wanted = td3, torch.empty(0)

    def ask(self, count: int) -> Tensor:
        self.wanted = centred(self.archive.cells, self.archive.descriptor[self.archive.sample_cells(count)])
        return StackedMLP.join(self.td3.actor.mlp.with_last_inputs(self.td3.weights, self.wanted))
