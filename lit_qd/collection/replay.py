"""Real transitions in a TorchRL replay buffer."""

import logging
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torchrl.data import ReplayBuffer
from torchrl.data.replay_buffers import Sampler

from lit_qd import distributed
from lit_qd.collection.episodes import Episodes, done_steps, usable_steps
from lit_qd.collection.samplers import FoldSampler, NewestSampler
from lit_qd.collection.storage import MappedRows, Rows, disk_folder
from lit_qd.errors import RunError
from lit_qd.memory import require_replay
from lit_qd.settings.replay import ReplaySettings
from lit_qd.tasks.base import Task

logging.getLogger("torchrl").setLevel(logging.WARNING)

BLOCK_FLOATS = 2**22
"""A saved buffer is moved in pieces of this size, since the whole may be larger than memory."""


class Transitions(NamedTuple):
    """Any leading axes."""

    state: Tensor
    action: Tensor
    next_state: Tensor
    reward: Tensor
    continues: Tensor  # 0 at a true ending, 1 otherwise: a time limit still has a future


class Replay:
    """A ring of live steps, packed one to a row: a single tensor samples fastest."""

    buffer: ReplayBuffer
    """Made with the first rows, on their device."""
    alike_on_all_ranks = False
    """Set by an owner that adds every rank's episodes to it."""

    def __init__(self, task: Task, capacity: int, settings: ReplaySettings | None = None) -> None:
        self.capacity = capacity
        self.widths = [task.state_size, task.actions.size, task.state_size, 1, 1]
        self.folder = disk_folder(settings.folder) if settings and settings.storage == "disk" else None
        require_replay(capacity, sum(self.widths), task.episode_length, self.folder)
        self.written = 0

    def __len__(self) -> int:
        return min(self.written, self.capacity)

    def add(self, episodes: Episodes) -> None:
        """Stores each episode's steps, in order. Failed episodes leave nothing."""
        live = usable_steps(episodes)
        continues = ~(done_steps(episodes) & episodes.terminated.unsqueeze(-1))
        columns = [episodes.state[:, :, :-1], episodes.action, episodes.state[:, :, 1:]]
        rows = torch.cat([*columns, episodes.reward.unsqueeze(-1), continues.unsqueeze(-1)], dim=-1)[live]
        if len(rows) > self.capacity:
            rows = rows[torch.randperm(len(rows), device=rows.device)[: self.capacity]]
        self._extend(rows)

    def _extend(self, rows: Tensor) -> None:
        if not len(rows):
            return
        if not self.written:
            self.buffer = self._new_buffer(self.capacity, rows.device)
        self.buffer.extend(rows.float())
        self.written += len(rows)

    def _new_buffer(self, capacity: int, device: torch.device) -> ReplayBuffer:
        width = sum(self.widths)
        if self.folder is None:
            return ReplayBuffer(storage=Rows(torch.empty(capacity, width, dtype=torch.float32, device=device), device))
        return ReplayBuffer(storage=MappedRows(capacity, width, device, self.folder))

    @property
    def rows(self) -> Tensor:
        """A view of the filled rows, where they are kept. The n-th row ever written is at `n % capacity`."""
        return self.buffer[:]

    def at(self, index: Tensor) -> Transitions:
        return self._unpack(self.buffer[index.flatten()], index.shape)

    def sample(self, *shape: int, newest: int | None = None) -> Transitions:
        """Uniform over the buffer, or over its `newest` rows."""
        return self.draw(NewestSampler(self.written, newest or self.capacity), shape)[0]

    def sample_split(self, shape: tuple[int, ...], fold: int, held_out: bool) -> Transitions:
        """Uniform over every `FOLDS`-th row from `fold` on if `held_out`, and otherwise over the others."""
        return self.draw(FoldSampler(fold, held_out), shape)[0]

    def draw(self, sampler: Sampler, shape: tuple[int, ...]) -> tuple[Transitions, dict[str, Any]]:
        """A block of transitions from any TorchRL sampler, and the sampler's `info`."""
        if not self.written:
            raise RunError("The replay buffer is empty: no episode has yet been free of NaN and infinity.")
        self.buffer.set_sampler(sampler)
        rows, info = self.buffer.sample(math.prod(shape), return_info=True)
        return self._unpack(rows, shape), info

    def _unpack(self, rows: Tensor, shape: tuple[int, ...]) -> Transitions:
        state, action, next_state, reward, continues = rows.view(*shape, rows.shape[-1]).split(self.widths, dim=-1)
        return Transitions(state, action, next_state, reward[..., 0], continues[..., 0])

    def state_dict(self) -> dict[str, Any]:
        """Its rows may be the buffer's own, so save it before the next `add`."""
        # TorchRL's own state holds the whole capacity, however little is filled.
        return {"rows": self.buffer.storage.saveable() if self.written else torch.empty(0), "written": self.written}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self.written = 0
        for block in state["rows"].split(self._block_rows):
            self._extend(block.to(device))
        self.written = state["written"]
        if self.written:
            writer = self.buffer.writer
            writer.load_state_dict(writer.state_dict() | {"_cursor": self.written % self.capacity})

    def collect_states(self, device: torch.device) -> list[dict[str, Any]]:
        """Every rank's `state_dict` on rank 0, which keeps their rows as it keeps its own. The others get none."""
        own = self.state_dict()
        if distributed.world_size() == 1 or self.alike_on_all_ranks:
            return [] if distributed.rank() else [own] * distributed.world_size()  # a file holds it once
        states = distributed.collect(own | {"rows": torch.empty(0)})
        sizes = distributed.gather(torch.tensor([len(self)], device=device)).tolist()
        senders = [rank for rank in range(1, len(states)) if sizes[rank]]
        received = {rank: self._new_buffer(sizes[rank], torch.device("cpu")) for rank in senders}
        for first in range(0, max(sizes[1:]), self._block_rows):
            sent = own["rows"][first : first + self._block_rows].clone() if distributed.rank() else ()
            for rank, block in enumerate(distributed.collect(sent)):
                if len(block):
                    received[rank].extend(block)
        for rank, buffer in received.items():
            states[rank]["rows"] = buffer.storage.saveable()
        return [own, *states[1:]] if states else []

    @property
    def _block_rows(self) -> int:
        return max(1, BLOCK_FLOATS // sum(self.widths))
