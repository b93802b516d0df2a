"""A progress bar with the rate, the score and the time left."""

import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lightning import Callback, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Column

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm

POPULATION_SCORES = ("return_best", "members_at_goal", "routes")
ARCHIVE_SCORES = ("qd_score", "coverage", "max_fitness")
SECONDS_BETWEEN_LINES = 15


def scores_text(metrics: dict[str, Any], names: tuple[str, ...]) -> str:
    shown = {name: metrics[name] for name in names if metrics.get(name) is not None}
    return "  ".join(
        f"{name} {value:,.0f}" if abs(value) >= 1000 else f"{name} {value:.3g}" for name, value in shown.items()
    )


class Bar:
    """It appears when first shown. In a log file, where a bar cannot redraw, it prints a line now and then."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False)
        # In a narrow terminal the scores wrap, rather than squeeze out the bar.
        columns = (
            BarColumn(10, table_column=Column(no_wrap=True)),
            TaskProgressColumn(),
            TextColumn("{task.description}", table_column=Column()),
        )
        self.bar = Progress(*columns, console=self.console, refresh_per_second=4)
        self.task = self.bar.add_task("", total=1)
        self._printed_at = -float(SECONDS_BETWEEN_LINES)
        self._printed_share = -1.0

    def show(self, share: float, text: str) -> None:
        if self.console.is_terminal:
            self.bar.update(self.task, completed=share, description=text)
            self.bar.start()
        elif time.monotonic() - self._printed_at > SECONDS_BETWEEN_LINES or self._printed_share < share == 1:
            self.console.print(f"{share:4.0%}  {text}", soft_wrap=True)
            self._printed_at, self._printed_share = time.monotonic(), share

    def close(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()


class ProgressBar(Callback):
    def __init__(self, module: Algorithm) -> None:
        self.module = module
        self.bar = Bar()
        self._first: tuple[float, float, int] | None = None

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._first = None
        if trainer.is_global_zero and self.bar.console.is_terminal:
            self.bar.show(min(1, self.module.budget_used), "starting")

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        now, used, steps = time.monotonic(), min(1, self.module.budget_used), self.module.counters.env_steps
        # Rates count from the end of the first iteration, which also pays for compiling.
        began, used_then, steps_then = self._first = self._first or (now, used, steps)
        if not trainer.is_global_zero or used <= used_then or now <= began:
            return
        left = timedelta(seconds=round((now - began) * (1 - used) / (used - used_then)))
        leading = POPULATION_SCORES if "return_best" in self.module.metrics else ARCHIVE_SCORES
        rate = (steps - steps_then) / (now - began)
        self.bar.show(used, f"{left} left  {rate:,.0f} steps/s  {scores_text(self.module.metrics, leading)}")

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        self.bar.close()
