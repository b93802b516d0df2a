"""The callback that fills a run folder, and stops cleanly on a signal."""

import platform
import signal
import threading
from importlib.metadata import version
from types import FrameType
from typing import Any

import torch
from lightning import Callback, Trainer

from lit_qd.runs.files import writing
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import MetricsFile
from lit_qd.training.checkpoints import AtomicCheckpointIO
from lit_qd.training.module import Algorithm

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
PACKAGES = ("lit_qd", "torch", "torchrl", "lightning", "gymnasium", "mujoco")


class Recorder(Callback):
    """Every rank runs it, because a checkpoint gathers from all of them. Only rank 0 touches the folder."""

    def __init__(self, folder: RunFolder, module: Algorithm) -> None:
        self.folder, self.module = folder, module
        self.stopped_by: int | None = None
        """The signal that ended training early, if one did."""
        self._received = 0
        self._handlers: dict[int, Any] = {}
        self._saved_at = 0.0

    def setup(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self._saved_at = self.module.counters.seconds
        if trainer.is_global_zero:
            self.folder.lock()
            with writing(self.folder.summary_file):
                self.folder.summary_file.unlink(missing_ok=True)
            self._rows = MetricsFile(self.folder.metrics_file, self.module.counters.iteration)
        # Lightning's handlers save half a step, or hang in a broadcast of their own.
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._on_signal) for number in STOP_SIGNALS}

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self._received = number

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.is_global_zero:
            self._rows.append(self.module.metrics)
        received = int(
            trainer.strategy.reduce(torch.tensor(self._received, device=self._flag_device(trainer)), reduce_op="max")
        )
        if received and self.module.budget_used < 1:
            self.stopped_by, trainer.should_stop = received, True
        due = self.module.counters.seconds - self._saved_at >= self.module.config.checkpoint.every_seconds
        if due and not trainer.should_stop:
            self.save(trainer)

    def _flag_device(self, trainer: Trainer) -> torch.device:
        return self.module.device if trainer.world_size > 1 else torch.device("cpu")

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        module = self.module
        self.save(trainer)
        if self.stopped_by:
            return
        module.seed_streams(module.counters.iteration)
        final = module.final_metrics()
        if trainer.is_global_zero:
            device = torch.cuda.get_device_name(module.device) if module.device.type == "cuda" else "cpu"
            versions = {f"version_{name}": version(name) for name in PACKAGES}
            about = {"device": device, "ranks": trainer.world_size, "version_python": platform.python_version()}
            self.folder.write_summary(module.metrics | final | about | versions)

    def save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            self._rows.sync()
        trainer.save_checkpoint(self.folder.checkpoint_file, weights_only=False)
        if trainer.is_global_zero:
            self.module.policies().save(self.folder.policies_file)
        self._saved_at = self.module.counters.seconds

    def teardown(self, *_: Any, **__: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self._handlers = {}
        self.folder.unlock()

    def on_exception(self, *_: Any) -> None:
        self.teardown()
        self.module.task.close()
