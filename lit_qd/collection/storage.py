"""TorchRL storages of packed rows `[capacity, width]`, in memory or in a file."""

import mmap
import os
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torchrl.data import TensorStorage

from lit_qd.errors import InputError, RunError
from lit_qd.machine import is_in_memory
from lit_qd.memory import FLOAT_BYTES


class Rows(TensorStorage):
    """It starts empty, and gives rows on `device`, wherever it keeps them."""

    def __init__(self, tensor: Tensor, device: torch.device) -> None:
        super().__init__(tensor, device=device)
        self.tensor, self._len = tensor, 0

    def get(self, index: Any) -> Tensor:
        if not isinstance(index, Tensor) or index.ndim != 1:
            return super().get(index)
        # Twice as fast as indexing, which the stock storages use.
        return self.tensor.index_select(0, index.to(self.tensor.device)).to(self.device)

    def column(self, column: int, index: Tensor) -> Tensor:
        return self.tensor[:, column][index.to(self.tensor.device)].to(self.device)

    def saveable(self) -> Tensor:
        """The filled rows on the CPU, with no copy if they are there. A saved slice would hold the whole capacity."""
        return torch.from_numpy(self.tensor[: len(self)].cpu().numpy())


class MappedRows(Rows):
    """Rows are read through a memory map and written through the file, which has no name.

    So a full disk is an error, and the space comes back however the process ends. TorchRL's `LazyMemmapStorage` dies
    of SIGBUS on a full disk, and leaves its files behind.
    """

    def __init__(self, capacity: int, width: int, device: torch.device, folder: Path) -> None:
        self.folder, self.width = folder, width
        with self._writing():
            self.file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115 (it lives as long as this does)
            weakref.finalize(self, self.file.close)
            self.file.truncate(capacity * width * FLOAT_BYTES)
            super().__init__(self._map(capacity, scattered=True), device)

    def set(self, cursor: Tensor, data: Tensor, *, set_cursor: bool = True) -> None:
        """`cursor` counts up from its first row, and may wrap round once, as a round-robin writer's does."""
        first, rows = int(cursor[0]), data.cpu().contiguous()
        before_wrap = min(len(rows), self.max_size - first)
        with self._writing():
            for start, piece in ((first, rows[:before_wrap]), (0, rows[before_wrap:])):
                self.file.seek(start * self.width * FLOAT_BYTES)
                unwritten = piece.flatten().numpy().data.cast("B")
                while unwritten:
                    unwritten = unwritten[self.file.write(unwritten) :]
        self._len = max(self._len, first + before_wrap)

    def saveable(self) -> Tensor:
        with self._writing():
            return self._map(len(self), scattered=False)

    def _map(self, rows: int, scattered: bool) -> Tensor:
        mapping = mmap.mmap(self.file.fileno(), rows * self.width * FLOAT_BYTES)
        if scattered and os.name == "posix":
            mapping.madvise(mmap.MADV_RANDOM)  # Reading ahead of a minibatch's rows would only evict others.
        return torch.frombuffer(mapping, dtype=torch.float32).view(rows, self.width)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Cannot keep the replay buffer in {self.folder}: {error.strerror}. "
                "Free some space there, or set replay.folder to another disk."
            ) from error


def disk_folder(chosen: str | None) -> Path:
    """The folder for a buffer's file. Nothing in it is opened by name, so no config can overwrite anything."""
    if chosen is None:
        usual = [Path(tempfile.gettempdir()), Path("/var/tmp"), Path.cwd()]
        folder = next((each for each in usual if os.access(each, os.W_OK) and not is_in_memory(each)), usual[0])
    else:
        folder = Path(os.path.expanduser(chosen))  # noqa: PTH111 (Path's own raises for an unknown user)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"Cannot keep the replay buffer in {folder}: {cause}. Set replay.folder to a folder that you can write to."
        ) from None
    if is_in_memory(folder):
        warnings.warn(
            f"Files in {folder} are kept in memory, so replay.storage=disk saves none. Set replay.folder to a disk.",
            stacklevel=1,
        )
    return folder
