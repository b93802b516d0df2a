"""The callback that fills a run folder, and stops cleanly on a signal."""

import platform
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.utilities import rank_zero_only

from lit_qd.errors import InputError, RunError
from lit_qd.runs.files import writing
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import MetricsFile
from lit_qd.seeding import seeded
from lit_qd.training.checkpoints import AtomicCheckpointIO
from lit_qd.training.labelling import LabellingCallback
from lit_qd.training.module import Algorithm
from lit_qd.training.saving import IN_RUN_FOLDER
from lit_qd.training.signals import HeldSignals, Stopped

PACKAGES = ("lit_qd", "torch", "torchrl", "lightning", "gymnasium", "mujoco")


class Recorder(LabellingCallback):
    """Every rank runs it, because a checkpoint gathers from all of them. Only rank 0 touches the folder.

    A finished run that trains on stays the finished run until its next save is whole.
    """

    def __init__(self, folder: RunFolder, module: Algorithm, is_new: bool = False) -> None:
        self.folder, self.module = folder, module
        self._is_new = is_new
        self._signals = HeldSignals()
        self._held = ExitStack()
        self._rows: MetricsFile | None = None
        self._saving = False
        self._stopped_by = self._began_after = 0
        self._saved_at = 0.0

    @classmethod
    def for_new_run(cls, path: str | Path, module: Algorithm) -> Recorder:
        # The other ranks run the user's script again from its top, and find the folder made.
        first = getattr(rank_zero_only, "rank", 0) == 0
        return cls(RunFolder.create(path, module.config) if first else RunFolder(path), module, is_new=first)

    def setup(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        trainer.strategy.checkpoint_io = AtomicCheckpointIO()
        self._signals.hold(trainer)
        self._held.callback(self._signals.release)
        if trainer.is_global_zero:
            self._held.enter_context(self.folder.locked())

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        module, folder = self.module, self.folder
        self._saved_at, self._began_after, self._stopped_by = module.counters.seconds, module.counters.iteration, 0
        if trainer.is_global_zero:
            if not folder.finished:
                folder.write_config(module.config)
            self._rows = MetricsFile(folder.metrics_file, module.counters.iteration)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        module = self.module
        if self._rows:
            self._rows.append(module.metrics)
        received = self._signals.on_any_rank(module.device)
        if received and module.budget_used < 1:
            self._stopped_by, trainer.should_stop = received, True
        due = module.counters.seconds - self._saved_at >= module.config.checkpoint.every_seconds
        due |= bool(module.config.init) and module.counters.iteration == 1  # from here on, its source may go
        if due and not trainer.should_stop:
            self.save(trainer)

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        trained = self.module.counters.iteration > self._began_after
        if trained or not trainer.strategy.broadcast(self.folder.finished):
            self.save(trainer)
        if self._stopped_by:
            raise Stopped(self._stopped_by)

    def on_label_progress(self, trainer: Trainer, share: float) -> None:
        if share < 1 and (received := self._signals.on_any_rank(self.module.device)):
            raise Stopped(received)

    def on_label_end(self, trainer: Trainer) -> None:
        module = self.module
        if trainer.is_global_zero:
            self._save_policies(self.folder.policies_file)
            self.folder.write_config(module.config)
            device = torch.cuda.get_device_name(module.device) if module.device.type == "cuda" else "cpu"
            versions = {f"version_{name}": version(name) for name in PACKAGES}
            about = {"budget_used": min(1.0, module.budget_used), "device": device, "ranks": trainer.world_size}
            about["version_python"] = platform.python_version()
            self.folder.write_summary(module.metrics | module.final_metrics | about | versions)

    def save(self, trainer: Trainer) -> None:
        """In this order, so that a checkpoint never lacks its rows, and policies never lack a checkpoint."""
        folder = self.folder
        extends = trainer.is_global_zero and folder.finished
        places = (folder.checkpoint_file, folder.policies_file)
        checkpoint, policies = staged = [path.with_name(f".{path.name}.next") if extends else path for path in places]
        if self._rows:
            self._rows.sync()
        try:
            self._saving = True
            trainer.save_checkpoint(checkpoint, weights_only=False)
            if trainer.is_global_zero:
                self._save_policies(policies)
            if extends:
                folder.write_config(self.module.config)
                with writing(folder.summary_file):
                    folder.summary_file.unlink()
                    for new, place in zip(staged, places, strict=True):
                        new.replace(place)
        except RunError as error:
            message = str(error).replace(checkpoint.name, places[0].name).replace(policies.name, places[1].name)
            raise RunError(message) from error
        finally:
            self._saving = False
            for path in staged if extends else ():
                with suppress(OSError):
                    path.unlink()
        trainer.strategy.barrier()  # a launcher may end all ranks as soon as one exits
        self._saved_at = self.module.counters.seconds

    def _save_policies(self, path: Path) -> None:
        with seeded():
            self.module.policies().save(path)

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._saving:
            checkpoint["lit_qd"] = {IN_RUN_FOLDER: True}
            if self._rows:
                packed = bytearray(self._rows.packed())
                checkpoint["lit_qd"]["metrics_file"] = torch.frombuffer(packed, dtype=torch.uint8)

    def teardown(self, *_: Any, **__: Any) -> None:
        self._rows = None
        self._held.close()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        try:
            if self._rows and self.folder.finished:
                with suppress(RunError):
                    MetricsFile(self.folder.metrics_file, self._began_after)
            if self._is_new:
                clear_false_start(self.folder, self.module, exception)
            self.module.task.close()
        finally:
            self.teardown()


def clear_false_start(folder: RunFolder, module: Algorithm, error: BaseException) -> None:
    """Frees a new run's folder for the corrected command, if it failed with nothing that could be resumed."""
    barren = not module.counters.iteration or module.failed_episodes == module.counters.evaluations
    hopeless = isinstance(error, InputError) or (isinstance(error, Exception) and barren)
    if hopeless:
        with suppress(OSError, InputError, RunError), folder.locked():
            folder.discard()
