"""TorchRL samplers over a ring of rows, in which the n-th row ever written is at `n % capacity`.

A sampler lasts for one call of `ReplayBuffer.sample`, which draws a whole block of minibatches.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torchrl.data import RandomSampler

from lit_qd.collection.storage import Rows

FOLDS = 10

Draw = tuple[Tensor, dict[str, Any]]
"""Row indices `[rows]`, and what else was drawn."""


@dataclass
class NewestSampler(RandomSampler):
    """Uniform over the last `count` of the `written` rows."""

    written: int
    count: int

    def sample(self, storage: Rows, batch_size: int) -> Draw:
        age = torch.randint(min(len(storage), self.count), (batch_size,), device=storage.device)
        return (self.written - 1 - age) % storage.max_size, {}


@dataclass
class FoldSampler(RandomSampler):
    """Uniform over every `FOLDS`-th row from `fold` on if `held_out`, and otherwise over the others."""

    fold: int
    held_out: bool

    def sample(self, storage: Rows, batch_size: int) -> Draw:
        block = torch.randint(max(1, len(storage) // FOLDS), (batch_size,), device=storage.device)
        shift = 0 if self.held_out else torch.randint(1, FOLDS, (batch_size,), device=storage.device)
        return (block * FOLDS + (self.fold + shift) % FOLDS) % len(storage), {}


@dataclass
class StrideSampler(RandomSampler):
    """Evenly spaced steps of each episode, up to its last. A short episode repeats that one."""

    start: Tensor  # [episodes]: how many rows had been written before each
    length: Tensor  # [episodes]
    limit: int
    jitter: bool = False
    """Whether each step but the last is drawn from its stride, so that no step is always passed over."""

    def sample(self, storage: Rows, batch_size: int) -> Draw:
        length, slot = self.length.unsqueeze(-1), torch.arange(self.limit, device=storage.device)
        early = (
            torch.rand(*length.shape[:-1], self.limit, device=slot.device) * (slot < self.limit - 1)
            if self.jitter
            else 0
        )
        strided = ((slot + 1) * length) // self.limit - 1 - (early * (length // self.limit)).long()
        step = torch.where(length > self.limit, strided, slot.minimum(length - 1))
        return (self.start.unsqueeze(-1) + step).flatten() % storage.max_size, {}


@dataclass
class WindowSampler(RandomSampler):
    """Windows of up to `steps` steps, `[updates, members, batch]`: their first rows, then their last if `steps` > 1.

    TorchRL's `SliceSampler` takes no chances by member, and looks through the whole buffer for episodes' ends.
    """

    start: Tensor  # [episodes]: how many rows had been written before each
    length: Tensor  # [episodes]
    chance: Tensor  # [members, episodes]
    shape: tuple[int, int, int]
    steps: int

    def sample(self, storage: Rows, batch_size: int) -> Draw:
        updates, members, batch = self.shape
        pick = torch.multinomial(self.chance, updates * batch, replacement=True)
        pick = pick.view(members, updates, batch).transpose(0, 1).contiguous()
        length = self.length[pick]
        offset = torch.minimum((torch.rand(self.shape, device=storage.device) * length).long(), length - 1)
        first = self.start[pick] + offset
        drawn = {"pick": pick, "length": length}
        if self.steps == 1:
            return first.flatten() % storage.max_size, drawn
        span = (length - offset).clamp(max=self.steps)
        return torch.stack([first, first + span - 1]).flatten() % storage.max_size, drawn | {"span": span}
