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

    middle: Tensor
    half_range: Tensor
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
        self.fitness_std, self.descriptor_std, self.episodes = label.fitness_std, label.descriptor_std, label.episodes
        self.network = nn.Sequential()
        for weight, bias in mlp.layers(genotype.unsqueeze(0)):
            if len(self.network):
                self.network.append(nn.ReLU() if mlp.activation == "relu" else nn.Tanh())
            linear = nn.Linear(weight.shape[1], weight.shape[2], device="meta")
            linear.weight = nn.Parameter(weight[0].T.clone(memory_format=torch.contiguous_format))
            linear.bias = nn.Parameter(bias[0, 0].clone())
            self.network.append(linear)
        for name, values in zip(("middle", "half_range", "low", "high"), actions.scaling(), strict=True):
            self.register_buffer(name, torch.from_numpy(values))
        self.requires_grad_(False).eval()

    def forward(self, observation: Any) -> Tensor:
        parts = [self._flat(part, reduce(getitem, part.path, observation)) for part in self.observations]
        output = self.network(torch.cat(parts, dim=-1))
        action = self._in_env_terms(output)
        return action if self.actions.shape is None else action.reshape(output.shape[:-1] + self.actions.shape)

    def _in_env_terms(self, output: Tensor) -> Tensor:
        if self.actions.one_hot:
            chosen = output.argmax(-1, keepdim=True) == torch.arange(self.actions.size, device=output.device)
            return chosen.to(getattr(torch, self.actions.one_hot))
        if self.actions.discrete:
            return output.argmax(-1) + self.actions.start
        return (self.middle + self.half_range * output.tanh()).clamp(self.low, self.high)

    def _flat(self, part: ObservationPart, leaf: Any) -> Tensor:
        leaf = leaf if isinstance(leaf, Tensor) else torch.as_tensor(leaf)
        if part.classes:
            leaf = leaf.to(self.low.device)
            return (leaf.unsqueeze(-1) - part.start == torch.arange(part.classes, device=leaf.device)).float()
        batch_axes = leaf.ndim - len(part.shape)
        if batch_axes < 0 or tuple(leaf.shape[batch_axes:]) != part.shape:
            raise ValueError(f"Expected observations of shape {part.shape}, got {tuple(leaf.shape)}.")
        # Not `to`, with which an exported program would insist on its example's dtype.
        return self.low.new_empty(leaf.shape).copy_(leaf).reshape(*leaf.shape[:batch_axes], part.size)
