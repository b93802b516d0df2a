"""One trained policy as an ordinary module, from an environment's observations to its actions."""

from functools import reduce
from operator import getitem
from typing import Any

import torch
from torch import Tensor, nn

from lit_qd.networks.label import Label
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP


class Policy(nn.Module):
    """Takes one raw observation or a batch: a tensor, an array, a number, or a dict or tuple of them."""

    low: Tensor
    high: Tensor

    def __init__(
        self,
        mlp: StackedMLP,
        genotype: Tensor,
        observations: tuple[ObservationPart, ...],
        actions: ActionSpace,
        label: Label,
    ) -> None:
        super().__init__()
        self.observations, self.actions = observations, actions
        self.label = label
        self.fitness, self.descriptor = label.fitness, label.descriptor
        self.network = nn.Sequential()
        for weight, bias in mlp.layers(genotype.unsqueeze(0)):
            if len(self.network):
                self.network.append(nn.ReLU() if mlp.activation == "relu" else nn.Tanh())
            linear = nn.Linear(weight.shape[1], weight.shape[2], device="meta")
            linear.weight = nn.Parameter(weight[0].T.clone(memory_format=torch.contiguous_format))
            linear.bias = nn.Parameter(bias[0, 0].clone())
            self.network.append(linear)
        self.register_buffer("low", torch.tensor(actions.low))
        self.register_buffer("high", torch.tensor(actions.high))
        self.requires_grad_(False).eval()

    def forward(self, observation: Any) -> Tensor:
        parts = [self._flat(part, reduce(getitem, part.path, observation)) for part in self.observations]
        output = self.network(torch.cat(parts, dim=-1))
        if self.actions.discrete:
            return output.argmax(-1) + self.actions.start
        action = (self.high + self.low) / 2 + (self.high - self.low) / 2 * output.tanh()
        action = action.clamp(self.low, self.high)
        return action if self.actions.shape is None else action.reshape(action.shape[:-1] + self.actions.shape)

    def _flat(self, part: ObservationPart, leaf: Any) -> Tensor:
        leaf = torch.as_tensor(leaf, device=self.low.device)
        if part.classes:
            return (leaf.unsqueeze(-1) - part.start == torch.arange(part.classes, device=leaf.device)).float()
        batch_axes = leaf.ndim - len(part.shape)
        if batch_axes < 0 or tuple(leaf.shape[batch_axes:]) != part.shape:
            raise ValueError(f"Expected observations of shape {part.shape}, got {tuple(leaf.shape)}.")
        return leaf.float().reshape(*leaf.shape[:batch_axes], part.size)
