"""A pool of environments shared out among processes. Run as a module, this file is one worker. No torch.

Workers are fresh interpreters: a fork would copy torch's threads and CUDA state, and `multiprocessing` would
import the user's main script again.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait

import cloudpickle
import numpy as np

from lit_qd.errors import RunError
from lit_qd.tasks.adapters.gym_pool import Pool, Recipe

GRACE_SECONDS = 2.0
WATCH_SECONDS = 0.5


class Workers:
    """Behaves as one `Pool`. Row i belongs to worker i % count, so any number of rows is spread evenly."""

    def __init__(self, recipe: Recipe, count: int) -> None:
        self.name = recipe.spec.id
        self.processes: dict[Connection, subprocess.Popen] = {}
        self.close = weakref.finalize(self, _stop, self.processes)
        # By value where it must be, so that an environment defined in a script or a notebook reaches the workers.
        self._recipe: bytes | None = cloudpickle.dumps(recipe)
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
        for _ in range(count):
            ours, theirs = Pipe()
            with theirs:
                self.processes[ours] = subprocess.Popen(
                    [sys.executable, "-m", __name__, str(theirs.fileno()), str(os.getpid())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    env=environment,
                    start_new_session=True,  # Out of reach of Ctrl-C, even while it starts up.
                )

    def reset(self, seeds: np.ndarray, where: np.ndarray) -> np.ndarray:
        return self._call("reset", seeds, where)

    def step(self, action: np.ndarray) -> np.ndarray:
        return self._call("step", action)

    def _call(self, method: str, *arrays: np.ndarray) -> np.ndarray:
        count, replies = len(self.processes), {}
        try:
            for index, pipe in enumerate(self.processes):
                pipe.send((self._recipe, method, [array[index::count] for array in arrays]))
            self._recipe = None
            while waiting := [pipe for pipe in self.processes if pipe not in replies]:
                # Whichever answers first, so that a slow worker does not hide another's failure.
                for pipe in wait(waiting):  # type: ignore[assignment]
                    replies[pipe] = reply = pipe.recv()
                    if isinstance(reply, RunError):
                        raise reply
        except (EOFError, ConnectionError):
            self.close()
            code = self.processes[pipe].returncode
            cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
            raise RunError(f"A worker process died while it ran {self.name} ({cause}).") from None
        except BaseException:
            self.close()
            raise
        state = np.empty((len(arrays[0]), reply.shape[1]), np.float32)
        for index, pipe in enumerate(self.processes):
            state[index::count] = replies[pipe]
        return state


def _stop(processes: dict[Connection, subprocess.Popen]) -> None:
    for pipe in processes:
        pipe.close()
    deadline = time.monotonic() + GRACE_SECONDS
    for process in processes.values():
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _exit_with(parent: int) -> None:
    """A closed pipe stops an idle worker. This stops one that is stuck inside an environment."""
    while os.getppid() == parent:
        time.sleep(WATCH_SECONDS)
    os._exit(1)


def _serve(pipe: Connection, parent: int) -> None:
    # A scheduler signals every process of a job, and the parent needs its workers to finish its iteration.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    pool = None
    with suppress(EOFError, ConnectionError):
        while True:
            recipe, method, arrays = pipe.recv()
            pool = pool or Pool(cloudpickle.loads(recipe))
            try:
                reply = getattr(pool, method)(*arrays)
            except RunError as error:
                reply = error
            pipe.send(reply)
    if pool:
        pool.close()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), int(sys.argv[2]))
