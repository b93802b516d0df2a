"""The last stage of a fit, in which an algorithm labels its policies."""

import signal
from contextlib import closing
from typing import TYPE_CHECKING

from lightning import Callback, Trainer
from lightning.pytorch import callbacks

from lit_qd.seeding import seeded
from lit_qd.training.progress import Bar, ProgressBar
from lit_qd.training.signals import Stopped, quitting
from lit_qd.training.stock_trainer import callbacks_of

if TYPE_CHECKING:
    from lit_qd.training.module import Algorithm


class LabellingCallback(Callback):
    """Lightning's hooks end with `on_train_end`. These follow it, on every rank."""

    def on_label_progress(self, trainer: Trainer, share: float) -> None:
        """Raising here abandons the labelling."""

    def on_label_end(self, trainer: Trainer) -> None:
        """`policies()` now gives true labels, and `final_metrics` is set."""


def label(trainer: Trainer, module: Algorithm) -> None:
    """It draws a bar if training had one: ours or Lightning's."""
    watchers = [each for each in callbacks_of(trainer) if isinstance(each, LabellingCallback)]
    had_bar = any(isinstance(each, ProgressBar | callbacks.ProgressBar) for each in callbacks_of(trainer))

    def on_progress(share: float) -> None:
        with seeded():
            for watcher in watchers:
                watcher.on_label_progress(trainer, share)
        if trainer.received_sigterm:
            raise Stopped(signal.SIGTERM)
        if had_bar and trainer.is_global_zero:
            bar.show(share, "labelling policies on fresh episodes")

    if module.labels_at_end:
        with closing(Bar()) as bar, seeded(), quitting():
            module.seed_streams(module.counters.iteration)
            module.final_metrics = module.label_policies(on_progress)
    for watcher in watchers:
        watcher.on_label_end(trainer)
