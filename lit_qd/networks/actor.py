"""A stacked MLP with the rule that turns its outputs into actions."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace
from lit_qd.networks.stacked import Layers, StackedMLP
from lit_qd.networks.state import ObservationScaler


@dataclass(frozen=True)
class Actor:
    """Continuous actions are the tanh of the outputs; a discrete one is their argmax, one-hot."""

    mlp: StackedMLP
    discrete: bool = False
    scaled: ObservationScaler | None = None
    """What stands between a raw observation and the network."""

    def head(self, output: Tensor, noise: Tensor | None = None) -> Tensor:
        """`[..., actions]`. Exploration is all in `noise`, drawn beforehand, so acting is a pure function."""
        if self.discrete:
            choice = (output if noise is None else output + noise).argmax(-1, keepdim=True)
            one_hot = choice == torch.arange(output.shape[-1], device=output.device)
            # A diverged network must not pass for one that chose its first action.
            return one_hot + 0 * output
        return output.tanh() if noise is None else (output.tanh() + noise).clamp(-1, 1)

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
        return output.softmax(-1) if self.discrete else self.head(output)


def random_actions(shape: tuple[int, ...], actions: ActionSpace, device: torch.device) -> Tensor:
    """Uniform over the action space: `[*shape, actions]`. As noise on zero weights, they are played as they are."""
    if actions.discrete:
        choice = torch.randint(actions.size, (*shape, 1), device=device)
        return (choice == torch.arange(actions.size, device=device)).float()
    return 2 * torch.rand(*shape, actions.size, device=device) - 1
