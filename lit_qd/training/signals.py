"""SIGTERM and Ctrl-C, held back until an iteration ends."""

import os
import signal
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

import torch
from lightning import Trainer

from lit_qd import distributed


class Stopped(SystemExit):
    """A signal ended training, and the run is saved. Uncaught, it exits as the signal would have."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number
        super().__init__(self.status)


class HeldSignals:
    def __init__(self) -> None:
        self._received = 0
        self._previous: dict[int, Any] = {}
        self._announces = False

    def hold(self, trainer: Trainer) -> None:
        # Lightning's handlers save half a step, or hang in a broadcast of their own, and it has no switch for them.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        self._received, self._announces = 0, trainer.is_global_zero
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}

    def release(self) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())

    def on_any_rank(self, device: torch.device) -> int:
        """The signal that has come, or 0. Every rank must ask."""
        if distributed.world_size() == 1:
            return self._received
        return int(distributed.gather(torch.tensor([self._received], device=device)).max())

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self._received == signal.SIGINT:
            raise SystemExit(128 + number)  # Lightning would turn a KeyboardInterrupt into exit status 1
        self._received = number
        if number == signal.SIGINT and self._announces:
            with suppress(OSError):  # `print` may be what the signal interrupted
                os.write(2, b"\nSaving after this iteration. Ctrl-C again quits without saving.\n")
