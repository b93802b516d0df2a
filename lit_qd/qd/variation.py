"""Operators that make children from parents. Genotypes are `[children, parameters]`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lit_qd.accelerate import Graphed, in_threads
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.settings.qd import CriticSettings


class NoiseTable(nn.Module):
    """Standard normal vectors as random windows of one long table: ten times cheaper than drawing them."""

    table: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("table", torch.randn(2**21 + 8 * size), persistent=False)

    def forward(self, count: int) -> Tensor:
        """`[count, size]`."""
        windows = self.table.unfold(0, self.size, 1)
        return windows[torch.randint(len(windows), (count,), device=windows.device)]


class IsoLine(nn.Module):
    """child = parent + iso_sigma N(0, I) + line_sigma N(0, 1) (partner - parent), written over the parents."""

    def __init__(self, parameters: int, iso_sigma: float, line_sigma: float) -> None:
        super().__init__()
        self.noise = NoiseTable(parameters)
        self.iso_sigma, self.line_sigma = iso_sigma, line_sigma

    def forward(self, parents: Tensor, partners: Tensor) -> Tensor:
        along = self.line_sigma * torch.randn(len(parents), 1, device=parents.device)
        return parents.lerp_(partners, along).add_(self.noise(len(parents)), alpha=self.iso_sigma)


class GradientOperator:
    """Each child takes Adam steps up a critic's value of its own actions."""

    CPU_ACTIVATIONS = 2**19
    """A CPU takes children in groups whose widest layer holds about this many floats, so it stays in cache."""

    def __init__(self, actor: Actor, slope: Callable[[Tensor, Tensor], Tensor], settings: CriticSettings) -> None:
        """`slope` takes observations and actions `[1, rows, ...]` to the value's gradient in the action."""
        self.actor, self.slope, self.settings = actor, slope, settings
        self._graphed_ascend = Graphed(self._ascend)

    def __call__(self, parents: Tensor, observations: Tensor) -> Tensor:
        """Each step's minibatch is drawn from `observations`, `[rows, observation_size]`."""
        if not len(parents):
            return parents
        settings = self.settings
        widest = settings.child_batch_size * max(*settings.hidden, *self.actor.mlp.sizes)
        group = max(1, self.CPU_ACTIVATIONS // widest) if parents.is_cpu else len(parents)
        shape = (len(parents), settings.child_steps, settings.child_batch_size)
        rows = torch.randint(len(observations), shape, dtype=torch.int32, device=parents.device)
        groups = [(*part, observations) for part in zip(parents.split(group), rows.split(group), strict=True)]
        return torch.cat(in_threads(self._graphed_ascend, groups))

    @torch.enable_grad()
    def _ascend(self, parents: Tensor, rows: Tensor, observations: Tensor) -> Tensor:
        """The deterministic policy gradient: the critic's slope in the action, times the action's in the weights."""
        children = parents.clone().requires_grad_()
        optimiser = Adam([children], self.settings.child_learning_rate, local=True)
        for minibatch in rows.unbind(1):
            observation = observations.index_select(0, minibatch.flatten())
            action = self.actor.smooth(children, observation.unflatten(0, minibatch.shape))
            slope = self.slope(observation.unsqueeze(0), action.detach().flatten(0, 1).unsqueeze(0))
            optimiser.descend(torch.autograd.grad(action, children, slope.view_as(action) / -minibatch.shape[1]))
        return children.detach()
