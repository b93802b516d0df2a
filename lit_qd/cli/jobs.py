"""Runs several `lit-qd` commands at a time, each in its own process."""

import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lit_qd.machine import usable_cores
from lit_qd.runs.files import writing

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Job:
    arguments: list[str]
    log: Path
    ranks: int = 1

    def start(self, cores: int) -> subprocess.Popen[bytes]:
        # Processes that each take every core run several times slower than ones that share them out.
        environment = {"OMP_NUM_THREADS": str(max(1, cores // self.ranks))} | dict(os.environ)
        with writing(self.log):
            self.log.parent.mkdir(parents=True, exist_ok=True)
            log = self.log.open("ab")
        with log:
            command = [sys.executable, "-P", "-m", "lit_qd", *self.arguments]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)


def run_jobs(jobs: list[Job], at_once: int, on_end: Callable[[Job, int], None]) -> int:
    """Gives the number of the signal that cut the work short, or 0. No process outlives the call."""
    waiting, received = deque(jobs), list[int]()
    running: dict[subprocess.Popen[bytes], Job] = {}
    cores = usable_cores() // max(1, min(at_once, len(jobs)))
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in stops}
    try:
        while (waiting or running) and not received:
            if waiting and len(running) < at_once:
                running[waiting[0].start(cores)] = waiting[0]
                waiting.popleft()
                continue
            time.sleep(POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None and not received]:
                on_end(running.pop(process), process.returncode)
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for process in running:
            process.terminate()  # A run answers with a checkpoint.
        for process in running:
            process.wait()
    return received[0] if received else 0
