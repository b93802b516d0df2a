"""A stacked MLP with the rule that turns its outputs into actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import torch
from torch import Tensor

from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.spaces import ActionSpace, Discrete
from lit_qd.networks.stacked import Layers, StackedMLP


@dataclass(frozen=True)
class Actor:
    """Continuous actions are the bounded outputs; a discrete choice is the argmax of its own, one-hot."""

    mlp: StackedMLP
    discrete: Discrete = False
    scaled: ObservationScaler | None = None
    """What stands between a raw observation and the network."""

    def head(self, output: Tensor, noise: Tensor | None = None) -> Tensor:
        """`[..., actions]`. Exploration is all in `noise`, drawn beforehand, so acting is a pure function."""
        if self.discrete:
            one_hot = by_choice(highest, output if noise is None else output + noise, self.discrete)
            # A diverged network must not pass for one that chose its first action.
            return one_hot + 0 * output
        action = self.mlp.bounded(output)
        return action if noise is None else (action + noise).clamp(-1, 1)

    def playable(self, weights: Tensor) -> Layers:
        """Layers that act on raw observations, laid out for a loop that reads them many times."""
        return self.mlp.packed(self._folded(weights))

    def on_raw(self, weights: Tensor) -> Tensor:
        """The same layers as genotypes, which is how policies are saved."""
        return self.mlp.join(self._folded(weights.detach()))

    def _folded(self, weights: Tensor) -> Layers:
        (weight, bias), *rest = layers = self.mlp.layers(weights)
        if self.scaled is None:
            return layers
        # Policies act beside their simulator, which may be on another device than the run.
        mean, std = (each.to(weight.device).unsqueeze(-1) for each in (self.scaled.mean, self.scaled.std))
        weight = weight / std
        return [(weight, bias - (mean * weight).sum(1, keepdim=True)), *rest]

    def smooth(self, weights: Tensor, inputs: Tensor) -> Tensor:
        """Differentiable actions, or action probabilities, from scaled observations: `[policies, rows, actions]`."""
        output = self.mlp(weights, inputs)
        return by_choice(torch.softmax, output, self.discrete) if self.discrete else self.head(output)


def by_choice(function: Callable[[Tensor, int], Tensor], values: Tensor, discrete: Discrete) -> Tensor:
    """Applies `function(values, axis)`, which keeps the shape, to each choice's part of `[..., actions]`."""
    if isinstance(discrete, bool):
        return function(values, -1)
    if len(set(discrete)) == 1:
        return function(values.unflatten(-1, (len(discrete), -1)), -1).flatten(-2)
    return torch.cat([function(part, -1) for part in values.split_with_sizes(discrete, -1)], dim=-1)


def highest(values: Tensor, axis: int) -> Tensor:
    """One-hot booleans, along the last axis."""
    return values.argmax(axis, keepdim=True) == torch.arange(values.shape[axis], device=values.device)


def in_env_terms(action: Tensor, actions: ActionSpace, scaling: Sequence[Tensor]) -> Tensor:
    """`[..., actions]`, one-hot or in [-1, 1] -> what the environment takes. `scaling` is the space's, as tensors."""
    starts = actions.start if isinstance(actions.start, tuple) else (actions.start,)
    if actions.one_hot:
        taken = by_choice(highest, action, actions.discrete).to(getattr(torch, actions.one_hot))
    elif isinstance(actions.discrete, tuple):
        parts = action.split_with_sizes(actions.discrete, -1)
        taken = torch.stack([part.argmax(-1) + start for part, start in zip(parts, cycle(starts))], dim=-1)
    elif actions.discrete:
        taken = action.argmax(-1) + starts[0]
    else:
        middle, half, least, most = scaling
        taken = (middle + half * action).clamp(least, most)
    return taken if actions.shape is None else taken.reshape(action.shape[:-1] + actions.shape)


def random_actions(shape: tuple[int, ...], actions: ActionSpace, device: torch.device) -> Tensor:
    """Uniform over the action space: `[*shape, actions]`. As noise on zero weights, they are played as they are."""
    if isinstance(actions.discrete, tuple):
        return by_choice(highest, torch.rand(*shape, actions.size, device=device), actions.discrete).float()
    if actions.discrete:
        choice = torch.randint(actions.size, (*shape, 1), device=device)
        return (choice == torch.arange(actions.size, device=device)).float()
    return 2 * torch.rand(*shape, actions.size, device=device) - 1
