"""Children that climb a TD3 critic (Nilsson and Cully, 2021)."""

from collections.abc import Callable

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.accelerate import Graphed, in_threads
from lit_qd.learners.off_policy import Batch
from lit_qd.learners.td3 import Td3
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.qd.emitters.base import Emitter, Results, Search
from lit_qd.settings.qd import CriticSettings


class CriticGradient(Emitter):
    name = "gradient"
    splits_work = True
    settings: CriticSettings

    def __init__(self, search: Search, settings: CriticSettings) -> None:
        super().__init__(search, settings)
        assert search.replay is not None
        self.replay = search.replay
        self.critic = Td3(search.task, 1, settings.learner(), search.actor)
        self.ascend = GradientOperator(search.actor, self.critic.action_slope, settings)
        self.parents: Callable[[int], Tensor] = lambda count: self.archive.sample(count).genotype
        """Gives so many genotypes to improve."""

    def ask(self, count: int) -> Tensor:
        return self.improve(self.parents(count))

    def improve(self, parents: Tensor) -> Tensor:
        """The parents' gradient children. TD3's own actor takes the first one's place."""
        settings = self.settings
        actor = self.critic.weights.detach()[: len(parents) if distributed.rank() == 0 else 0]
        with self.search.timed("gradient"):
            rows = max(1, settings.child_steps) * settings.child_batch_size
            states = self.replay.sample(rows, newest=settings.buffer_size).state
            return torch.cat([actor, self.ascend(parents[len(actor) :], self.critic.inputs(states))])

    def begin(self) -> dict[str, float]:
        return self.fit_critic()

    def tell(self, results: Results) -> dict[str, float]:
        return self.fit_critic()

    def fit_critic(self) -> dict[str, float]:
        settings = self.settings

        def sample(updates: int) -> Batch:
            steps = self.replay.sample(updates, 1, self.critic.rows, newest=settings.buffer_size)
            return self.critic.batch(steps._replace(continues=settings.discount * steps.continues))

        with self.search.timed("critic"):
            return self.critic.fit(sample, settings.steps)


class GradientOperator:
    """Each child takes Adam steps up a critic's value of its own actions."""

    CPU_ACTIVATIONS = 2**19
    """A CPU takes children in groups whose widest layer holds about this many floats, so it stays in cache."""

    def __init__(self, actor: Actor, slope: Callable[[Tensor, Tensor], Tensor], settings: CriticSettings) -> None:
        """`slope` takes observations and actions `[1, rows, ...]` to the value's gradient in the action."""
        self.actor, self.slope, self.settings = actor, slope, settings
        self._graphed_ascend = Graphed(self._ascend)

    def __call__(self, parents: Tensor, observations: Tensor, wanted: Tensor | None = None) -> Tensor:
        """Each step's minibatch is drawn from `observations`, `[rows, observation_size]`.

        `wanted`, `[children, size]`, is a further input of the critic for each child.
        """
        if not len(parents):
            return parents
        settings = self.settings
        widest = settings.child_batch_size * max(*settings.hidden, *self.actor.mlp.sizes)
        group = max(1, self.CPU_ACTIVATIONS // widest) if parents.is_cpu else len(parents)
        shape = (len(parents), settings.child_steps, settings.child_batch_size)
        rows = torch.randint(len(observations), shape, dtype=torch.int32, device=parents.device)
        columns = parents, rows, parents[:, :0] if wanted is None else wanted
        groups = [(*part, observations) for part in zip(*(each.split(group) for each in columns), strict=True)]
        return torch.cat(in_threads(self._graphed_ascend, groups))

    @torch.enable_grad()
    def _ascend(self, parents: Tensor, rows: Tensor, wanted: Tensor, observations: Tensor) -> Tensor:
        """The deterministic policy gradient: the critic's slope in the action, times the action's in the weights."""
        children = parents.clone().requires_grad_()
        optimiser = Adam([children], self.settings.child_learning_rate, local=True)
        wanted = wanted.repeat_interleave(rows.shape[2], dim=0)
        for minibatch in rows.unbind(1):
            observation = observations.index_select(0, minibatch.flatten())
            action = self.actor.smooth(children, observation.unflatten(0, minibatch.shape))
            seen = torch.cat([observation, wanted], dim=1) if wanted.numel() else observation
            slope = self.slope(seen.unsqueeze(0), action.detach().flatten(0, 1).unsqueeze(0))
            optimiser.descend(torch.autograd.grad(action, children, slope.view_as(action) / -minibatch.shape[1]))
        return children.detach()
