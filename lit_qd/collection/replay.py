"""Real transitions in a TorchRL replay buffer."""

import logging
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchrl.data import LazyTensorStorage, ReplayBuffer

from lit_qd.collection.episodes import Episodes, done_steps, usable_steps
from lit_qd.memory import require_memory
from lit_qd.settings.replay import ReplaySettings
from lit_qd.tasks.base import Task

logging.getLogger("torchrl").setLevel(logging.WARNING)

FOLDS = 10


class Transitions(NamedTuple):
    """Any leading axes."""

    state: Tensor
    action: Tensor
    next_state: Tensor
    reward: Tensor
    continues: Tensor  # 0 at a true ending, 1 otherwise: a time limit still has a future


class Replay:
    """A ring of live steps, packed one to a row: a single tensor samples fastest."""

    def __init__(self, task: Task, capacity: int, settings: ReplaySettings | None = None) -> None:
        self.capacity = capacity
        self.widths = [task.state_size, task.actions.size, task.state_size, 1, 1]
        require_memory(capacity * sum(self.widths), f"A replay buffer of {capacity:,} rows", "`buffer_size`")
        self.buffer = ReplayBuffer(storage=LazyTensorStorage(capacity, device="auto"))
        self.written = 0

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    def add(self, episodes: Episodes) -> None:
        """Stores each sound episode's steps, in order. Failed episodes leave nothing."""
        live = usable_steps(episodes)
        continues = ~(done_steps(episodes) & episodes.terminated.unsqueeze(-1))
        columns = [episodes.state[:, :, :-1], episodes.action, episodes.state[:, :, 1:]]
        rows = torch.cat([*columns, episodes.reward.unsqueeze(-1), continues.unsqueeze(-1)], dim=-1)[live]
        if len(rows) > self.capacity:
            rows = rows[torch.randperm(len(rows), device=rows.device)[: self.capacity]]
        self._extend(rows)

    def _extend(self, rows: Tensor) -> None:
        if len(rows):
            self.buffer.extend(rows)
            self.written += len(rows)

    @property
    def rows(self) -> Tensor:
        """A view of the filled rows. The n-th row ever written is at `n % capacity`."""
        return self.buffer[:]

    def at(self, index: Tensor) -> Transitions:
        rows = self.rows.index_select(0, index.flatten()).view(*index.shape, -1)
        state, action, next_state, reward, continues = rows.split(self.widths, dim=-1)
        return Transitions(state, action, next_state, reward[..., 0], continues[..., 0])

    def sample(self, *shape: int, newest: int | None = None) -> Transitions:
        """Uniform over the buffer, or over its `newest` rows."""
        age = torch.randint(min(len(self), newest or self.capacity), shape, device=self.rows.device)
        return self.at((self.written - 1 - age) % self.capacity)

    def sample_split(self, shape: tuple[int, ...], fold: int, held_out: bool) -> Transitions:
        """Uniform over every `FOLDS`-th row from `fold` on if `held_out`, and otherwise over the others."""
        device = self.rows.device
        block = torch.randint(max(1, len(self) // FOLDS), shape, device=device)
        shift = 0 if held_out else torch.randint(1, FOLDS, shape, device=device)
        return self.at((block * FOLDS + (fold + shift) % FOLDS) % len(self))

    def state_dict(self) -> dict[str, Any]:
        # TorchRL's own state holds the whole capacity, however little is filled, and so does a saved view.
        rows = self.rows.to("cpu", copy=len(self) < self.capacity) if len(self) else torch.empty(0)
        return {"rows": rows, "written": self.written}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        rows = state["rows"].to(device)
        self._extend(rows)
        if state["written"] > self.capacity:
            # Writing the ring's first rows again puts the cursor where it was.
            self._extend(rows[: state["written"] % self.capacity])
        self.written = state["written"]
