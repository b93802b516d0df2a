"""A pool of environments shared out among processes. Run as a module, this file is one worker. No torch.

Gymnasium's `AsyncVectorEnv` has a process for each copy: a step of 64 Pendulums took it 31 ms, and two workers 0.9 ms.

Workers are fresh interpreters: a fork would copy torch's threads and CUDA state, and `multiprocessing` would
import the user's main script again. Messages go through their standard input and output, which every system has.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import cloudpickle
import numpy as np
import psutil

from lit_qd.errors import InputError, RunError
from lit_qd.settings.user_modules import FINDER
from lit_qd.tasks.adapters.guards import running
from lit_qd.tasks.adapters.gym_copy import Drawn
from lit_qd.tasks.adapters.gym_pool import Pool, Recipe

GRACE_SECONDS = 2.0
WATCH_SECONDS = 0.5


class Workers:
    """Behaves as one `Pool`. Row i belongs to worker i % count, so any number of rows is spread evenly."""

    def __init__(self, recipe: Recipe, count: int) -> None:
        self.name = recipe.make.name
        self.processes: list[subprocess.Popen] = []
        self.close = weakref.finalize(self, _stop, self.processes)
        self._replies: SimpleQueue[tuple[int, Any]] = SimpleQueue()
        # By value where it must be, so that an environment defined in a script or a notebook reaches the workers.
        # Loading the finder installs it, so it comes first.
        self._recipe: bytes | None = cloudpickle.dumps((FINDER, recipe))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        for index in range(count):
            process = subprocess.Popen(
                # -P keeps the working folder off the path, which is then this process's.
                [sys.executable, "-P", "-m", __name__, str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                # Out of reach of Ctrl-C, even while it starts up. Each system ignores the other's argument.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
            self.processes.append(process)
            threading.Thread(target=_listen, args=(index, process.stdout, self._replies), daemon=True).start()

    def reset(self, seeds: np.ndarray, where: np.ndarray, drawn: Drawn) -> np.ndarray:
        return _interleaved(self._call("reset", [seeds, where], drawn))

    def step(self, action: np.ndarray) -> np.ndarray:
        return _interleaved(self._call("step", [action]))

    def ways_taken(self) -> np.ndarray:
        return _interleaved(self._call("ways_taken", []))

    def moved(self) -> set[int]:
        return set().union(*self._call("moved", []))

    def _call(self, method: str, arrays: list[np.ndarray], *common: Any) -> list[Any]:
        """Each worker gets its rows of the arrays."""
        count = len(self.processes)
        replies: dict[int, Any] = {}
        try:
            for index, process in enumerate(self.processes):
                with suppress(OSError):  # Its listener says that it has died.
                    _send(process.stdin, (self._recipe, method, [*(array[index::count] for array in arrays), *common]))
            self._recipe = None
            while len(replies) < count:
                # Whichever answers first, so that a slow worker does not hide another's failure.
                index, reply = self._replies.get()
                if reply is None:
                    self.close()
                    code = self.processes[index].returncode
                    cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
                    raise RunError(f"A worker process died while it ran {self.name} ({cause}).")
                if isinstance(reply, Exception):
                    raise reply
                replies[index] = reply
        except BaseException:
            self.close()
            raise
        return [replies[index] for index in range(count)]


def _interleaved(shares: list[np.ndarray]) -> np.ndarray:
    state = np.empty((sum(map(len, shares)), *shares[0].shape[1:]), shares[0].dtype)
    for index, share in enumerate(shares):
        state[index :: len(shares)] = share
    return state


def _send(pipe: Any, message: Any) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _listen(index: int, pipe: IO[bytes], replies: SimpleQueue) -> None:
    """A thread for each worker, since Windows cannot wait on several such pipes."""
    with pipe, suppress(Exception):
        while True:
            replies.put((index, pickle.load(pipe)))
    replies.put((index, None))


def _stop(processes: list[subprocess.Popen]) -> None:
    for process in processes:
        with suppress(OSError):
            process.stdin.close()  # type: ignore[union-attr]
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _exit_with(parent: int) -> None:
    """A closed pipe stops an idle worker. This stops one that is stuck inside an environment."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)


def _serve(parent: int) -> None:
    # A scheduler signals every process of a job, and the parent needs its workers to finish its iteration.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    # What an environment prints goes to the standard error, and it has nothing to read.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    pool = None
    with suppress(EOFError, OSError, pickle.UnpicklingError), replies:
        while True:
            recipe, method, arguments = pickle.load(requests)
            try:
                if pool is None:
                    with running("of a worker"):
                        pool = Pool(cloudpickle.loads(recipe)[1])
                reply = getattr(pool, method)(*arguments)
            except (InputError, RunError) as error:
                reply = error
            _send(replies, reply)
    if pool:
        pool.close()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
