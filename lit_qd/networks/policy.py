"""One trained policy as an ordinary module, from an environment's observations to its actions."""

from functools import reduce
from operator import getitem
from typing import Any

import torch
from torch import Tensor, nn

from lit_qd.networks.actor import Actor, in_env_terms
from lit_qd.networks.label import Label
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.networks.summary import having_done, having_seen


class Policy(nn.Module):
    """Takes one raw observation or a batch: a tensor, an array, a number, or a dict or tuple of them."""

    middle: Tensor
    half_range: Tensor
    low: Tensor
    high: Tensor
    memory: Tensor | None

    def __init__(
        self,
        mlp: StackedMLP,
        genotype: Tensor,
        observations: tuple[ObservationPart, ...],
        actions: ActionSpace,
        label: Label,
    ) -> None:
        super().__init__()
        self.observations, self.actions = tuple(part for part in observations if not part.remembered), actions
        self.memory_size = mlp.sizes[0] if any(part.remembered for part in observations) else 0
        self.register_buffer("memory", None, persistent=False)
        self._head = Actor(mlp, actions.discrete).head
        self.mlp, self.label = mlp, label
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

    def reset(self, where: Any = None) -> None:
        """Starts an episode. With `where`, a boolean for each row of the batch, only those rows start one."""
        if where is None or self.memory is None:
            self.memory = None
            return
        where = torch.as_tensor(where, device=self.memory.device)
        if where.dtype != torch.bool or where.numel() != self.memory[..., 0].numel():
            raise ValueError(f"reset() takes a boolean for each of the batch's {self.memory[..., 0].numel()} rows.")
        self.memory = self.memory.masked_fill(where.reshape(*self.memory.shape[:-1], 1), 0.0)

    def forward(self, observation: Any) -> Tensor:
        """A policy with memory takes an episode's observations in order, from `reset` on."""
        if not self.memory_size:
            return self._decoded(self.network(self._joined(observation)))
        action, memory = self.step(observation, self.memory)
        self.memory = memory.detach()
        return action

    def step(self, observation: Any, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The action and the next memory, `[..., memory_size]`, with nothing kept. Zeros, or None, start an episode."""
        observed = self._joined(observation)
        if memory is None:
            memory = observed.new_zeros(*observed.shape[:-1], self.memory_size)
        elif memory.shape[:-1] != observed.shape[:-1]:
            raise ValueError(
                f"This policy remembers a batch of shape {tuple(memory.shape[:-1])}, and got one of shape "
                f"{tuple(observed.shape[:-1])}. Call reset() before each episode."
            )
        if not self.memory_size:
            return self(observation), memory
        memory = having_seen(memory, observed)
        output = self.network(memory)
        return self._decoded(output), having_done(memory, self._head(output))

    def _joined(self, observation: Any) -> Tensor:
        parts = [self._flat(part, reduce(getitem, part.path, observation)) for part in self.observations]
        return torch.cat(parts, dim=-1)

    def _decoded(self, output: Tensor) -> Tensor:
        if self.actions.discrete:
            return in_env_terms(output, self.actions, ())
        return in_env_terms(self.mlp.bounded(output), self.actions, (self.middle, self.half_range, self.low, self.high))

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
