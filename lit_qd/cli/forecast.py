"""From a few measured iterations to the time and memory of the whole run."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from lightning import Callback, Trainer

from lit_qd.memory import ARCHIVE_COPIES, FLOAT_BYTES
from lit_qd.qd.archive import Archive
from lit_qd.training.module import Algorithm

WARM_UP = 2
"""Iterations that pay for compiling: the first plays, and the second is the first to imagine."""
REPORT_BYTES = 10**8
"""What drawing the report adds."""
LOOK_EVERY_SECONDS = 0.01


@dataclass
class Lap:
    seconds: float
    used: float  # share of the budget
    env_steps: int
    coverage: float = 0.0


class Meter(Callback):
    """Stops training after so many `iterations`, with a `Lap` for each."""

    def __init__(self, module: Algorithm, iterations: int) -> None:
        self.module, self.iterations = module, iterations
        self.laps: list[Lap] = []
        self.peak_bytes = self.resting_bytes = self.worker_bytes = 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        module, process = self.module, psutil.Process()
        coverage = module.metrics.get("coverage", 0.0)
        self.laps.append(Lap(module.counters.seconds, module.budget_used, module.counters.env_steps, coverage))
        self.resting_bytes = process.memory_info().rss
        with suppress(psutil.Error):
            self.worker_bytes = sum(child.memory_full_info().uss for child in process.children(recursive=True))
        trainer.should_stop |= len(self.laps) >= self.iterations

    @contextmanager
    def watching_memory(self) -> Iterator[None]:
        """The peak comes inside an iteration, so a thread looks for it."""
        over, process = threading.Event(), psutil.Process()

        def watch() -> None:
            while not over.wait(LOOK_EVERY_SECONDS):
                self.peak_bytes = max(self.peak_bytes, process.memory_info().rss)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def predicted_seconds(laps: list[Lap], most_minutes: float | None) -> float:
    """The time so far, and the rest of the budget at the pace of the laps after the warm-up."""
    last = laps[-1]
    if last.used >= 1:
        return last.seconds
    warm = laps[WARM_UP - 1]
    rest = (1 - last.used) * (last.seconds - warm.seconds) / (last.used - warm.used)
    return min(last.seconds + rest, 60 * (most_minutes or math.inf))


def predicted_coverage(laps: list[Lap]) -> float:
    """At the end of the budget, if visits to cells go on growing as the same power of the budget used."""
    first, last = laps[0], laps[-1]
    if last.used >= 1 or not 0 < first.coverage <= last.coverage < 1:
        return last.coverage
    visits_then, visits = (-math.log1p(-lap.coverage) for lap in (first, last))
    power = min(1, math.log(visits / visits_then) / math.log(last.used / first.used))
    return -math.expm1(-visits / last.used**power)


def replay_bytes(meter: Meter) -> tuple[int, int]:
    """Those of the replay buffer now, and at the end of the budget."""
    replay, last = meter.module.replay, meter.laps[-1]
    if replay is None:
        return 0, 0
    rows, size = min(replay.capacity, last.env_steps / min(1, last.used)), FLOAT_BYTES * sum(replay.widths)
    return size * len(replay), int(size * rows)


def predicted_bytes(meter: Meter, coverage: float) -> int:
    """The peak, in training or at the end. Pages of a buffer or an archive take up memory only once written."""
    module = meter.module
    archives = [part for part in module.modules() if isinstance(part, Archive)]
    sizes = [archive.genotype.nbytes + archive.path.nbytes for archive in archives]
    now, later = replay_bytes(meter)
    growth = -now if module.replay is not None and module.replay.folder else later - now
    growth += int((coverage - meter.laps[-1].coverage) * sum(sizes))
    saving = max(REPORT_BYTES, int(ARCHIVE_COPIES * coverage * max(sizes, default=0)))
    return max(meter.peak_bytes, meter.resting_bytes + saving) + growth + meter.worker_bytes
