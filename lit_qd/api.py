"""Building and resuming a module from Python."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gymnasium import Env
from gymnasium.vector import VectorEnv
from lightning.pytorch.utilities import rank_zero_only

from lit_qd.algorithms import make_algorithm
from lit_qd.algorithms.starting import start
from lit_qd.compose import resumed_config
from lit_qd.errors import InputError
from lit_qd.memory import accounted
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.metrics import Row, mend_metrics
from lit_qd.runs.policies import load
from lit_qd.settings.checking import check
from lit_qd.settings.config import Budget, Config
from lit_qd.settings.custom import import_path
from lit_qd.tasks import resuming
from lit_qd.tasks.base import Task
from lit_qd.tasks.given import importable_name
from lit_qd.training.checkpoints import read_checkpoint
from lit_qd.training.module import Algorithm
from lit_qd.training.recorder import Recorder
from lit_qd.training.resuming import SCHEDULE_KEYS, spaces_of
from lit_qd.training.saving import naming, restore
from lit_qd.training.source import Init, read_source

COUNTERS = ("evaluations", "env_steps", "iteration", "seconds")
Given = Task | Callable[..., Env | VectorEnv] | VectorEnv
"""A task, a function or class that makes a Gymnasium environment, or a vector of them."""


def build(
    config: Config,
    out: str | Path | None = None,
    task: Given | None = None,
    *,
    algorithm: type[Algorithm] | None = None,
    emitter: type | None = None,
    init: Init | None = None,
) -> Algorithm:
    """The module for `Trainer.fit`. With `out`, it writes a run folder there. The others replace the config's."""
    if algorithm is not None and not (isinstance(algorithm, type) and issubclass(algorithm, Algorithm)):
        raise InputError(f"algorithm= takes a subclass of lit_qd.Algorithm, not {algorithm!r:.80}.")
    if emitter is not None:
        config = _with_emitter(config, emitter)
    if (init := config.init if init is None else init) is None:
        module = _made(config, task, algorithm)
    else:
        source = read_source(init)
        start(module := _made(source.recorded_in(config), task, algorithm), source)
    if out is not None:
        module.callbacks.append(Recorder.for_new_run(out, module))
    return module


def _made(config: Config, task: Any, algorithm: type[Algorithm] | None = None) -> Algorithm:
    with accounted(config.trainer.local_ranks, config.trainer.accelerator, config.budget):
        return (algorithm or make_algorithm)(config, task)


def _with_emitter(config: Config, emitter: type) -> Config:
    if not isinstance(emitter, type) or emitter.__qualname__ != emitter.__name__:
        raise InputError(
            f"emitter= takes a class from the top level of a module or script, so that a run can name it; "
            f"not {emitter!r:.80}."
        )
    data = config.plain()
    data["algorithm"]["emitter"] = import_path(emitter)
    return config.model_copy(update={"algorithm": check(data).algorithm})


def resume(run: str | Path, *overrides: str, trust: bool = False, task: Given | None = None) -> Algorithm:
    """A run's module as of its checkpoint. `Trainer.fit` continues it in the same folder."""
    folder = RunFolder.open(run)
    trust = trust or (task is not None and folder.config().user_code == [importable_name(task)])  # It is in hand.
    module = restored(folder, resumed_config(folder, overrides, trust), task)
    module.callbacks.append(Recorder(folder, module))
    return module


def restored(folder: RunFolder, config: Config, task: Any = None) -> Algorithm:
    """A run that was killed before its first checkpoint starts again from its seed."""
    folder.metrics()  # refuses a damaged file before anything is written
    written, path = folder.config(), folder.checkpoint_file
    if not path.exists():
        if folder.policies_file.exists() or folder.finished:
            raise InputError(
                f"{path} is missing, so the run cannot continue. "
                f"To repeat it: lit-qd fit --config {shlex.quote(str(folder.config_file))}"
            )
        follows = written.horizon == written.budget
        with resuming():
            return build(config.model_copy(update={"horizon": None}) if follows else config, task=task)

    checkpoint = read_checkpoint(path)
    with naming(path):
        saved = checkpoint["lit_qd"]
        # What a checkpoint does not say of itself, its folder does.
        saved["config"] = {key: written.plain()[key] for key in SCHEDULE_KEYS} | saved["config"]
        with suppress(InputError):
            saved["facts"] = saved.get("facts") or spaces_of(load(folder.policies_file).header)
        counters = {name: saved["counters"][name] for name in COUNTERS}
    if config.budget.used(**counters) >= 1 and written.budget.used(**counters) >= 1:
        config = config.model_copy(update={"budget": written.budget})
    with resuming():
        module = _made(config, task)
    restore(module, checkpoint, path)
    if _ended_earlier(config.budget, folder.metrics(), counters["iteration"]):
        raise InputError(
            f"{folder.path} has done {counters['iteration']:,} iterations, which is past that budget. Give a larger "
            f"one, or end the run where it is with budget.iterations={counters['iteration']}."
        )
    if module.metrics and getattr(rank_zero_only, "rank", 0) == 0:
        packed = saved.get("metrics_file")
        mend_metrics(folder.metrics_file, module.metrics, None if packed is None else packed.numpy().tobytes())
    return module


def _ended_earlier(budget: Budget, rows: list[Row], iteration: int) -> bool:
    """Whether a run with this budget would have stopped before `iteration`."""
    if budget.iterations and budget.iterations < iteration:
        return True
    earlier = (row for row in rows if row["iteration"] < iteration)
    return any(budget.used(*(row.get(name, 0) for name in COUNTERS)) >= 1 for row in earlier)  # type: ignore[arg-type]
