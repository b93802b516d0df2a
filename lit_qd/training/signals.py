"""SIGTERM and Ctrl-C, held back until an iteration ends. A second one quits."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

import torch
from lightning import Trainer

from lit_qd import distributed

ECHO_SECONDS = 0.5
"""A launcher passes on a SIGTERM that its whole group has had too. So soon after the first, it is the same one."""
UNWINDING_SECONDS = 3

if sys.platform != "win32":
    # A forked child's signals would otherwise be counted as this process's.
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))


class Stopped(SystemExit):
    """A signal ended training, and the run is saved. Uncaught, it exits as the signal would have."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number
        super().__init__(self.status)


class Quit(SystemExit):
    """A second signal ended training at once. Lightning would turn a KeyboardInterrupt into exit status 1."""


@contextmanager
def quitting() -> Iterator[None]:
    """Goes round calls into a task, which reports any exit from a user's code as that code's failure."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause := cause and cause.__context__:
            if isinstance(cause, Quit):
                raise cause from None
        raise


class HeldSignals:
    def __init__(self) -> None:
        self._received = 0
        self._held = ExitStack()
        self._announces = self._quits = False

    def hold(self, trainer: Trainer) -> None:
        # Lightning's handlers save half a step, or hang in a broadcast of their own, and it has no switch for them.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]
        self._received, self._quits, self._announces = 0, False, trainer.is_global_zero
        if threading.current_thread() is not threading.main_thread():
            return
        for number in (signal.SIGINT, signal.SIGTERM):
            self._held.callback(signal.signal, number, signal.signal(number, self._note))
        reader, writer = socket.socketpair()
        released = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(reader, released), daemon=True)
        watcher.start()
        self._held.callback(watcher.join)
        self._held.callback(released.set)
        self._held.callback(writer.close)
        self._held.callback(writer.shutdown, socket.SHUT_WR)
        writer.setblocking(False)
        self._held.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))

    def release(self) -> None:
        self._held.close()

    def on_any_rank(self, device: torch.device) -> int:
        """The signal that has come, or 0. Every rank must ask."""
        if distributed.world_size() == 1:
            return self._received
        return int(distributed.gather(torch.tensor([self._received], device=device)).max())

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self._quits or number == self._received == signal.SIGINT:
            raise Quit(128 + number)
        self._received = number
        if number == signal.SIGINT and self._announces:
            with suppress(OSError):  # `print` may be what the signal interrupted
                os.write(2, b"\nSaving after this iteration. Ctrl-C again quits without saving.\n")

    def _watch(self, reader: socket.socket, released: threading.Event) -> None:
        """Hears SIGTERM even while the main thread is stuck in a simulator, where no Python handler runs."""
        times = []
        with reader:
            while number := reader.recv(1):
                if number[0] == signal.SIGTERM:
                    times.append(time.monotonic())
                if times and times[-1] - times[0] > ECHO_SECONDS:
                    self._quits = True
                    os.kill(os.getpid(), signal.SIGTERM)
                    if not released.wait(UNWINDING_SECONDS):
                        os._exit(128 + signal.SIGTERM)
                    return
