"""The callback that fills a run folder, and stops cleanly on a signal."""

import platform
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.utilities import rank_zero_only

from lit_qd.runs.files import writing
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import MetricsFile
from lit_qd.training.checkpoints import AtomicCheckpointIO
from lit_qd.training.labelling import LabellingCallback
from lit_qd.training.module import Algorithm
from lit_qd.training.signals import HeldSignals, Stopped

PACKAGES = ("lit_qd", "torch", "torchrl", "lightning", "gymnasium", "mujoco")


class Recorder(LabellingCallback):
    """Every rank runs it, because a checkpoint gathers from all of them. Only rank 0 touches the folder."""

    def __init__(self, folder: RunFolder, module: Algorithm) -> None:
        self.folder, self.module = folder, module
        self._signals = HeldSignals()
        self._held = ExitStack()
        self._stopped_by = 0
        self._saved_at = 0.0

    @classmethod
    def for_new_run(cls, path: str | Path, module: Algorithm) -> "Recorder":
        # The other ranks run the user's script again from its top, and find the folder made.
        first = getattr(rank_zero_only, "rank", 0) == 0
        return cls(RunFolder.create(path, module.config) if first else RunFolder(path), module)

    def setup(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()
        self._signals.hold(trainer)
        self._held.callback(self._signals.release)
        if trainer.is_global_zero:
            self._held.enter_context(self.folder.locked())

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        module, folder = self.module, self.folder
        self._saved_at, self._stopped_by = module.counters.seconds, 0
        if trainer.is_global_zero:
            # A budget that is already spent changes nothing, so config.yaml goes on describing the run.
            if module.budget_used < 1:
                with writing(folder.summary_file):
                    folder.summary_file.unlink(missing_ok=True)
                folder.write_config(module.config)
            self._rows = MetricsFile(folder.metrics_file, module.counters.iteration)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        module = self.module
        if trainer.is_global_zero:
            self._rows.append(module.metrics)
        received = self._signals.on_any_rank(module.device)
        if received and module.budget_used < 1:
            self._stopped_by, trainer.should_stop = received, True
        due = module.counters.seconds - self._saved_at >= module.config.checkpoint.every_seconds
        if due and not trainer.should_stop:
            self.save(trainer)

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        self.save(trainer)
        if self._stopped_by:
            raise Stopped(self._stopped_by)

    def on_label_progress(self, trainer: Trainer, share: float) -> None:
        if share < 1 and (received := self._signals.on_any_rank(self.module.device)):
            raise Stopped(received)

    def on_label_end(self, trainer: Trainer) -> None:
        module = self.module
        if trainer.is_global_zero:
            module.policies().save(self.folder.policies_file)
            device = torch.cuda.get_device_name(module.device) if module.device.type == "cuda" else "cpu"
            versions = {f"version_{name}": version(name) for name in PACKAGES}
            about = {"device": device, "ranks": trainer.world_size, "version_python": platform.python_version()}
            self.folder.write_summary(module.metrics | module.final_metrics | about | versions)

    def save(self, trainer: Trainer) -> None:
        """In this order, so that a checkpoint never lacks its rows, and policies never lack a checkpoint."""
        if trainer.is_global_zero:
            self._rows.sync()
        trainer.save_checkpoint(self.folder.checkpoint_file, weights_only=False)
        if trainer.is_global_zero:
            self.module.policies().save(self.folder.policies_file)
        trainer.strategy.barrier()  # a launcher may end all ranks as soon as one exits
        self._saved_at = self.module.counters.seconds

    def teardown(self, *_: Any, **__: Any) -> None:
        self._held.close()

    def on_exception(self, *_: Any) -> None:
        self.teardown()
        self.module.task.close()
