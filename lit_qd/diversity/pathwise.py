"""Eq. 8 as a loss: sampled episodes' states, with the actions that the members would take now."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lit_qd.diversity.matrix import Diversity, objective


class PathwiseLoss(nn.Module):
    """A learner's regulariser. What it reads changes only in place, so a CUDA graph can replay it."""

    observation: Tensor  # [members, episodes, time, observation_size]
    mask: Tensor
    beta: Tensor  # [members]

    def __init__(
        self,
        shape: tuple[int, int, int, int],
        act: Callable[[Tensor], Tensor],
        rows: Callable[[Tensor, Tensor, Tensor], Tensor],
        diversity: Diversity,
    ) -> None:
        """`act` takes raw observations to actions. `rows` takes observations, actions and mask to `[members, K]`."""
        super().__init__()
        self.act, self.rows, self.diversity = act, rows, diversity
        self.register_buffer("observation", torch.zeros(shape), persistent=False)
        self.register_buffer("mask", torch.ones(shape[:3], dtype=torch.bool), persistent=False)
        self.register_buffer("beta", torch.zeros(shape[0]), persistent=False)

    def aim(self, observation: Tensor, mask: Tensor, beta: Tensor) -> None:
        torch._foreach_copy_([self.observation, self.mask, self.beta], [observation, mask, beta])

    def forward(self, loss: Tensor, inputs: Tensor) -> Tensor:
        action = self.act(self.observation.flatten(1, 2)).unflatten(1, self.observation.shape[1:3])
        rows = self.rows(self.observation, action, self.mask)
        # Each member moves only its own row, so its beta weighs only its own share of the gradient.
        own = self.diversity.with_each(rows.detach().nan_to_num(0), rows).diagonal()
        return -objective(-loss, own.float(), self.beta).sum()
