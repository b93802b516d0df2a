"""Building and resuming a module from Python."""

import shlex
from pathlib import Path

from lit_qd.algorithms import make_algorithm
from lit_qd.compose import resumed_config
from lit_qd.errors import InputError
from lit_qd.memory import accounted
from lit_qd.runs.folder import RunFolder
from lit_qd.settings.config import Config
from lit_qd.tasks.base import Task
from lit_qd.training.module import Algorithm
from lit_qd.training.recorder import Recorder


def build(config: Config, out: str | Path | None = None, task: Task | None = None) -> Algorithm:
    """The module for `Trainer.fit`. With `out`, it writes a run folder there. `task` replaces the config's."""
    with accounted(config.trainer.local_ranks, config.trainer.accelerator):
        module = make_algorithm(config, task)
    if out is not None:
        module.callbacks.append(Recorder.for_new_run(out, module))
    return module


def resume(run: str | Path, *overrides: str, trust: bool = False, task: Task | None = None) -> Algorithm:
    """A run's module as of its checkpoint. `Trainer.fit` continues it in the same folder."""
    folder = RunFolder.open(run)
    module = restored(folder, resumed_config(folder, overrides, trust), task)
    module.callbacks.append(Recorder(folder, module))
    return module


def restored(folder: RunFolder, config: Config, task: Task | None = None) -> Algorithm:
    """A run that was killed before its first checkpoint starts again from its seed."""
    folder.metrics()  # refuses a damaged file before anything is written
    saved = folder.checkpoint_file.exists()
    if not saved and (folder.policies_file.exists() or folder.finished):
        raise InputError(
            f"{folder.checkpoint_file} is missing, so the run cannot continue. "
            f"To repeat it: lit-qd fit --config {shlex.quote(str(folder.config_file))}"
        )
    module = build(config, task=task)
    if saved:
        module.restore(folder.checkpoint_file)
    return module
