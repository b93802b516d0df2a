"""A progress bar with the rate, the score and the time left."""

import time
from datetime import timedelta
from typing import Any

from lightning import Callback, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

from lit_qd.training.module import Algorithm

SCORES = ("return_best", "members_at_goal", "routes", "qd_score", "coverage", "max_fitness")
SECONDS_BETWEEN_LINES = 15


def scores_text(metrics: dict[str, Any], names: tuple[str, ...] = SCORES) -> str:
    shown = {name: metrics[name] for name in names if metrics.get(name) is not None}
    return "  ".join(
        f"{name} {value:,.0f}" if abs(value) >= 1000 else f"{name} {value:.3g}" for name, value in shown.items()
    )


class ProgressBar(Callback):
    """In a log file, where a bar cannot redraw, it prints a line now and then."""

    def __init__(self, module: Algorithm) -> None:
        self.module = module
        self.console = Console(stderr=True, highlight=False)
        # In a narrow terminal the scores wrap, rather than squeeze out the bar.
        columns = (
            BarColumn(10, table_column=Column(no_wrap=True)),
            TaskProgressColumn(),
            TextColumn("{task.description}", table_column=Column()),
        )
        self.bar = Progress(*columns, console=self.console, refresh_per_second=4, disable=not self.console.is_terminal)
        self.task = self.bar.add_task("starting", total=1)
        self._first: tuple[float, float, int] | None = None
        self._printed_at = 0.0

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero:
            self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        now, used, steps = time.monotonic(), min(1, self.module.budget_used), self.module.counters.env_steps
        # Rates count from the end of the first iteration, which also pays for compiling.
        began, used_then, steps_then = self._first = self._first or (now, used, steps)
        if not trainer.is_global_zero or used <= used_then:
            return
        left = timedelta(seconds=round((now - began) * (1 - used) / (used - used_then)))
        leading = SCORES[:3] if "return_best" in self.module.metrics else SCORES[3:]
        rate = (steps - steps_then) / (now - began)
        text = f"{left} left  {rate:,.0f} steps/s  {scores_text(self.module.metrics, leading)}"
        self.bar.update(self.task, completed=used, description=text)
        if self.bar.disable and (now - self._printed_at > SECONDS_BETWEEN_LINES or used == 1):
            self.console.print(f"{used:4.0%}  {text}", soft_wrap=True)
            self._printed_at = now

    def on_train_end(self, *_: Any) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
