"""The thin base of every algorithm: one iteration is `propose`, play, `learn`."""

import math
import time
import warnings
from abc import ABCMeta
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from lightning import Callback, LightningModule
from torch import Tensor

from lit_qd import distributed
from lit_qd.accelerate import Graphed
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError, RunError
from lit_qd.memory import allocating
from lit_qd.networks.stacked import StackedMLP
from lit_qd.networks.stateful import Stateful
from lit_qd.qd.survey import Survey
from lit_qd.runs.policies import Policies
from lit_qd.seeding import bookmark, seed_all, seeded
from lit_qd.settings.config import Config
from lit_qd.settings.custom import own_settings
from lit_qd.tasks import open_task
from lit_qd.tasks.base import Task
from lit_qd.training import saving, stock_trainer
from lit_qd.training.checkpoints import read_checkpoint
from lit_qd.training.feed import Feed
from lit_qd.training.labelling import label
from lit_qd.training.newcomers import Newcomers
from lit_qd.training.precision import settled
from lit_qd.training.resuming import schedule_length
from lit_qd.training.signals import quitting

Metrics = dict[str, float]

# Compiling a rollout is repaid by this many steps in all, or by this many one after another.
MANY_STEPS = 5_000_000
MANY_STEPS_IN_TURN = 30_000
HOPELESS = 200
"""Episodes that must all fail before a run gives up. A task that fails often may still be learned."""


@dataclass
class Counters:
    """Summed over ranks, and equal on all of them."""

    iteration: int = 0
    evaluations: int = 0
    env_steps: int = 0
    seconds: float = 0.0


def as_number(name: str, value: Any) -> float:
    """As Python's own, which is what the metrics file and a checkpoint can hold."""
    if isinstance(value, Tensor | np.ndarray | np.generic) and math.prod(value.shape) == 1:
        value = value.item()
    if not isinstance(value, int | float):
        raise InputError(f"The metric {name} should be one number, and is {value!r:.80}.")
    return int(value) if isinstance(value, bool) else value


class KeepsCallersStreams(ABCMeta):
    """Building seeds the global random streams, and goes on in subclasses after the base's `__init__` returns."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        with seeded():
            return super().__call__(*arguments, **options)


class Algorithm(Stateful, LightningModule, metaclass=KeepsCallersStreams):
    """Subclasses set `play`, and `replay` if they keep one.

    All state but the replay buffer is the same on every rank. Random streams are seeded afresh from
    (seed, iteration, rank) each iteration, so a checkpoint needs no generator state and resumes on any device.
    Between iterations, and in callbacks, the global streams are the caller's.
    """

    saved: ClassVar = ["metrics", "failed_episodes"]
    play: Rollout

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__()
        config, self.settings = own_settings(type(self), config)
        self.automatic_optimization = False
        self.config = config
        """With the horizon, the precision and the task's offset filled in."""
        self.shared_random = torch.Generator()
        """A CPU stream that is the same on every rank, for decisions that they must share."""
        self.seed_streams(-1)  # a user's task may draw its layout
        self.task, task_settings = open_task(config.task, task)
        self.survey = Survey(self.task)
        discrete = bool(self.task.actions.discrete)
        if problem := config.action_mismatch(discrete) or self.settings.action_mismatch(discrete):
            raise InputError(f"{problem}.")
        if task_settings.offset is None and self.task.descriptor_bounds:
            task_settings = task_settings.model_copy(update={"offset": self.survey.offset()})
        filled = {"horizon": config.horizon or config.budget, "task": task_settings, "trainer": settled(config)}
        self.config = config.model_copy(update=filled)
        self.counters = Counters()
        self.metrics: Metrics = {}
        """The last iteration's row."""
        self.final_metrics: Metrics = {}
        """What `label_policies` gave at the end of the last fit."""
        self.labels_at_end = True
        self.failed_episodes = 0
        self.replay: Replay | None = None
        self.callbacks: list[Callback] = []
        self.saved_replays: list[dict[str, Any]] = []
        """A checkpoint's, one for each rank, until a fit gives them a rank and a device."""
        self.newcomers = Newcomers() if config.init else None
        self._noted: Metrics = {}
        self._iterating = False
        self._began = 0.0
        self._continue_streams: Callable[[], None] = lambda: None
        self.seed_streams(-1)

    # What an algorithm defines.

    def propose(self) -> Plan:
        """The policies that this rank plays next."""
        raise NotImplementedError

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        """Learns from their episodes, which took `steps` real steps over all ranks."""
        raise NotImplementedError

    def admit(self, genotype: Tensor, episodes: Episodes, last: bool) -> Metrics:
        """In place of `learn`, for each batch of `init`'s policies that was played in place of a proposal."""
        raise NotImplementedError

    def policies(self) -> Policies:
        """What the user takes away."""
        raise NotImplementedError

    def label_policies(self, on_progress: Callable[[float], None]) -> Metrics:
        """Called once on every rank when training is over, and gives the end-of-run metrics.

        On a noisy task it plays fresh episodes, whose means `policies` then gives until the next iteration. Ranks
        call `on_progress` together with the share done, and it may raise. The training state stays as it is.
        """
        return {}

    # What it may use.

    @property
    def progress(self) -> float:
        """How far schedules have run, from 0 to 1."""
        return min(1.0, schedule_length(self.config, self.counters.iteration).used(**vars(self.counters)))

    @property
    def budget_used(self) -> float:
        return self.config.budget.used(**vars(self.counters))

    @property
    def qd_offset(self) -> float:
        return (self.config.task.offset or 0.0) * self.task.episode_length

    def in_chosen_form(self, mlp: StackedMLP) -> StackedMLP:
        """A policy's shape, with what the config's `network` says of it."""
        return replace(mlp, **self.config.network.model_dump(exclude_none=True))

    def repays_compiling(self, episodes: int, repeats: int = 1) -> bool:
        """At so many episodes an iteration. The run's first length decides, so a resumed one uses the same kernels."""
        if self.config.compile != "auto":
            return self.config.compile
        steps = min(MANY_STEPS, MANY_STEPS_IN_TURN * episodes) // repeats
        evaluations = steps // self.task.episode_length
        return schedule_length(self.config, 0).used(evaluations, steps, evaluations // episodes, seconds=30) <= 1

    @contextmanager
    def timed(self, part: str) -> Iterator[None]:
        """Logs the time inside as `seconds_<part>`."""
        began = time.perf_counter()
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        self._noted[f"seconds_{part}"] = self._noted.get(f"seconds_{part}", 0) + time.perf_counter() - began

    def log(self, name: str, value: Any, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        """In `propose` or `learn`, the value joins the iteration's row. Elsewhere this is Lightning's own."""
        if self._iterating and not isinstance(value, torch.nn.Module):  # a torchmetrics Metric is one
            self._noted[name] = value = as_number(name, value)
            if self._current_fx_name is None or not (arguments or options.get("on_epoch") or options.get("prog_bar")):
                return
        options["batch_size"] = options.get("batch_size") or 1  # Lightning cannot read one from episodes
        super().log(name, value, *arguments, **options)

    def seed_streams(self, iteration: int) -> None:
        """Iteration -1 makes the initial weights, which all ranks share."""
        rank = distributed.rank() if iteration >= 0 else 0
        own, shared = (
            int(np.random.SeedSequence([self.config.seed, iteration + 1, stream]).generate_state(1)[0])
            for stream in (rank + 1, 0)
        )
        seed_all(own)
        self.shared_random.manual_seed(shared)

    # One iteration.

    @contextmanager
    def beginning_iteration(self) -> Iterator[None]:
        """Goes round proposing and playing. Callbacks run between this and `training_step`."""
        self._began, self._noted = time.perf_counter(), {}
        with self._own_turn():
            self.seed_streams(self.counters.iteration)
            yield
            self._continue_streams = bookmark()

    def next_plan(self) -> Plan:
        """`init`'s policies come before all else."""
        if self.newcomers is not None and self.newcomers.batches:
            return Plan(self.newcomers.next_genotypes(self.play.actor, self.device))
        return self.propose()

    def _digest(self, episodes: Episodes, steps: int) -> Metrics:
        if self.newcomers is None or not self.newcomers.batches:
            return self.learn(episodes, steps)
        genotype = self.newcomers.next_genotypes(self.play.actor, self.device)
        self.newcomers.batches = self.newcomers.batches[1:]
        return self.admit(genotype, episodes, last=not self.newcomers.batches)

    @contextmanager
    def _own_turn(self) -> Iterator[None]:
        self._iterating = True
        trainer = self._trainer
        low = "bf16-mixed" in (self.config.trainer.precision, trainer and trainer.precision)
        try:
            # A cached cast would outlive the update that changes its weights.
            with seeded(), allocating(), quitting(), torch.autocast(self.device.type, torch.bfloat16, low, False):
                yield
        finally:
            self._iterating = False

    def training_step(self, episodes: Episodes, index: int) -> None:
        counts = [
            episodes.length.new_tensor(episodes.length.numel()),
            episodes.length.sum(),
            episodes.fitness.isnan().sum(),
        ]
        evaluations, steps, failed = distributed.total(torch.stack(counts)).tolist()
        self._note_failures(failed)
        all_failed = failed == evaluations and self.failed_episodes == evaluations * (self.counters.iteration + 1)
        with self._own_turn(), self.timed("learning"):
            self._continue_streams()
            learned = {name: as_number(name, value) for name, value in self._digest(episodes, steps).items()}

        counters = self.counters
        counters.iteration += 1
        counters.evaluations += evaluations
        counters.env_steps += steps
        counters.seconds += self._agreed(time.perf_counter() - self._began)
        if all_failed and (self.failed_episodes >= HOPELESS or self.budget_used >= 1):
            raise RunError(
                f"All {self.failed_episodes:,} episodes gave NaN or infinity. Check the observations and rewards."
            )
        self.metrics = asdict(counters) | learned | {"failed_episodes": self.failed_episodes} | self._noted
        # Lightning's `log_dict` costs milliseconds, and rounds large counts.
        self._show_to_callbacks(self.metrics)
        for logger in self.loggers:
            logger.log_metrics(self.metrics, counters.iteration)
        # With no optimiser registered, this steps Lightning's clock once, so `global_step` is the iteration.
        self.optimizers().step()  # type: ignore[union-attr]
        self.trainer.should_stop |= self.budget_used >= 1

    def _show_to_callbacks(self, metrics: Metrics) -> None:
        values = torch.tensor(list(metrics.values()), dtype=torch.float64)
        self.trainer.callback_metrics.update(zip(metrics, values.unbind(), strict=True))

    def _agreed(self, seconds: float) -> float:
        if distributed.world_size() == 1:
            return seconds
        return float(distributed.mean(torch.tensor(seconds, dtype=torch.float64, device=self.device)))

    def _note_failures(self, failed: int) -> None:
        if failed and not self.failed_episodes:
            warnings.warn(
                "Some episodes gave NaN or infinity. They are dropped, and counted as failed_episodes.", stacklevel=1
            )
        self.failed_episodes += failed

    # Lightning's side.

    def train_dataloader(self) -> Feed:
        return Feed(self)

    def configure_optimizers(self) -> None:
        """None: each part steps its own `Adam`."""

    def configure_callbacks(self) -> list[Callback]:
        # This is the first hook, so a refusal comes before any rank starts or any file is written.
        try:
            stock_trainer.require_usable(self.trainer, self)
        except InputError as error:
            for callback in self.callbacks:
                callback.on_exception(self.trainer, self, error)
            raise
        stock_trainer.adapt_defaults(self.trainer)
        return self.callbacks

    def transfer_batch_to_device(self, batch: Tensor, device: torch.device, dataloader_idx: int) -> Tensor:
        return batch

    def on_fit_start(self) -> None:
        if self.newcomers is not None and not self.newcomers.arrived:
            raise InputError(f"The config has init={self.config.init}, which is read by lit_qd.build. Build with that.")
        Graphed.forget_all()
        self.state_dict()  # refuses now what a user's class keeps and no checkpoint could hold
        stock_trainer.set_clocks(self.trainer, self)
        self.final_metrics = {}
        self._show_to_callbacks(self.metrics)
        if self.replay is not None and self.saved_replays:
            self.replay.load_state_dict(self.saved_replays[distributed.rank()], self.device)
            self.saved_replays = []

    def on_train_end(self) -> None:
        label(self.trainer, self)
        self._show_to_callbacks(self.final_metrics)

    def teardown(self, stage: str) -> None:
        Graphed.forget_all()
        if self.task.flat_returns:
            self.task.flat_returns.remark()
        self.task.close()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saving.save_into(checkpoint, self)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saving.load_from(checkpoint, self)

    def restore(self, path: Path) -> None:
        saving.restore(self, read_checkpoint(path), path)

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = "cpu", *, trust: bool = False, task: Task | None = None
    ) -> Self:
        """The module as it was saved, which `Trainer.fit` continues. Code that its config names needs `trust`."""
        return saving.module_from(Path(checkpoint_path), cls, trust, task).to(map_location or "cpu")
