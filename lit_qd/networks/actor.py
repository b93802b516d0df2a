"""A stacked MLP with the rule that turns its outputs into actions."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lit_qd.networks.spaces import ActionSpace
from lit_qd.networks.stacked import Layers, StackedMLP


@dataclass(frozen=True)
class Actor:
    """Continuous actions are the tanh of the outputs; a discrete one is their argmax, one-hot."""

    mlp: StackedMLP
    discrete: bool = False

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
        return self.mlp.packed_layers(weights)

    def smooth(self, weights: Tensor, observation: Tensor) -> Tensor:
        """Differentiable actions, or action probabilities: `[policies, rows, actions]`."""
        output = self.mlp(weights, observation)
        return output.softmax(-1) if self.discrete else self.head(output)


def random_actions(shape: tuple[int, ...], actions: ActionSpace, device: torch.device) -> Tensor:
    """Uniform over the action space: `[*shape, actions]`. As noise on zero weights, they are played as they are."""
    if actions.discrete:
        choice = torch.randint(actions.size, (*shape, 1), device=device)
        return (choice == torch.arange(actions.size, device=device)).float()
    return 2 * torch.rand(*shape, actions.size, device=device) - 1
