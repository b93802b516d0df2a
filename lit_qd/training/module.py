"""The thin base of every algorithm: one iteration is `propose`, play, `learn`."""

import random
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from lightning import Callback, LightningModule
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.collector import EpisodeCollector, Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError, RunError
from lit_qd.migrations import FORMAT_VERSION
from lit_qd.networks.state import Stateful
from lit_qd.qd.scoring import Survey
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import RESUMABLE_KEYS, Budget, Config
from lit_qd.settings.custom import own_settings
from lit_qd.tasks import open_task
from lit_qd.tasks.base import Task
from lit_qd.training.checkpoints import first_difference, read_checkpoint
from lit_qd.training.labelling import LabellingCallback
from lit_qd.training.progress import labelling_bar
from lit_qd.training.signals import Stopped
from lit_qd.training.strategy import PopulationDDP

Metrics = dict[str, float]

# Compiling a rollout is repaid by this many steps in all, or by this many one after another.
MANY_STEPS = 5_000_000
MANY_STEPS_IN_TURN = 30_000


@dataclass
class Counters:
    """Summed over ranks, and equal on all of them."""

    iteration: int = 0
    evaluations: int = 0
    env_steps: int = 0
    seconds: float = 0.0


class Algorithm(Stateful, LightningModule):
    """Subclasses set `play`, and `replay` if they keep one.

    All state but the replay buffer is the same on every rank. Random streams are seeded afresh from
    (seed, iteration, rank) each iteration, so a checkpoint needs no generator state and resumes on any device.
    """

    saved: ClassVar = ["metrics", "failed_episodes"]
    play: Rollout

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__()
        config, self.settings = own_settings(type(self), config)
        self.automatic_optimization = False
        self.config = config
        """With the horizon and the task's offset filled in."""
        self.shared_random = torch.Generator()
        """A CPU stream that is the same on every rank, for decisions that they must share."""
        self.seed_streams(-1)  # a user's task may draw its layout
        self.task, task_settings = open_task(config.task, task)
        self.survey = Survey(self.task)
        if problem := config.action_mismatch(self.task.actions.discrete):
            raise InputError(f"{problem}.")
        if task_settings.offset is None and self.task.descriptor_bounds:
            task_settings = task_settings.model_copy(update={"offset": self.survey.offset()})
        self.config = config.model_copy(update={"horizon": config.horizon or config.budget, "task": task_settings})
        self.counters = Counters()
        self.metrics: Metrics = {}
        """The last iteration's row."""
        self.final_metrics: Metrics = {}
        """What `label_policies` gave at the end of the last fit."""
        self.labels_at_end = True
        self.failed_episodes = 0
        self.replay: Replay | None = None
        self.callbacks: list[Callback] = []
        self._saved_replays: list[dict[str, Any]] = []
        self._timings: Metrics = {}
        self._began = 0.0
        self.seed_streams(-1)

    # What an algorithm defines.

    def propose(self) -> Plan:
        """The policies that this rank plays next."""
        raise NotImplementedError

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        """Learns from their episodes, which took `steps` real steps over all ranks."""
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
        """The share of the horizon used, up to 1."""
        return min(1.0, (self.config.horizon or self.config.budget).used(**asdict(self.counters)))

    @property
    def budget_used(self) -> float:
        return self.config.budget.used(**asdict(self.counters))

    @property
    def qd_offset(self) -> float:
        return (self.config.task.offset or 0.0) * self.task.episode_length

    def repays_compiling(self, episodes: int) -> bool:
        """At so many episodes an iteration. It is decided by the horizon, so a resumed run uses the same kernels."""
        if self.config.compile != "auto":
            return self.config.compile
        steps = min(MANY_STEPS, MANY_STEPS_IN_TURN * episodes)
        evaluations = steps // self.task.episode_length
        horizon = self.config.horizon or self.config.budget
        return horizon.used(evaluations, steps, evaluations // episodes, seconds=30) <= 1

    @contextmanager
    def timed(self, part: str) -> Iterator[None]:
        """Logs the time inside as `seconds_<part>`."""
        began = time.perf_counter()
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        self._timings[f"seconds_{part}"] = self._timings.get(f"seconds_{part}", 0) + time.perf_counter() - began

    def seed_streams(self, iteration: int) -> None:
        """Iteration -1 makes the initial weights, which all ranks share."""
        rank = distributed.rank() if iteration >= 0 else 0
        own, shared = (
            int(np.random.SeedSequence([self.config.seed, iteration + 1, stream]).generate_state(1)[0])
            for stream in (rank + 1, 0)
        )
        torch.default_generator.manual_seed(own)
        self.shared_random.manual_seed(shared)
        # A user's own code may draw from these.
        np.random.seed(own)
        random.seed(own)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(own)

    # Lightning's side.

    def train_dataloader(self) -> "Feed":
        return Feed(self)

    def begin_iteration(self) -> Plan:
        self._began, self._timings = time.perf_counter(), {}
        self.seed_streams(self.counters.iteration)
        return self.propose()

    def training_step(self, episodes: Episodes, index: int) -> None:
        counts = [
            episodes.length.new_tensor(episodes.length.numel()),
            episodes.length.sum(),
            episodes.fitness.isnan().sum(),
        ]
        evaluations, steps, failed = distributed.total(torch.stack(counts)).tolist()
        self._note_failures(episodes, failed)
        with self.timed("learning"):
            learned = self.learn(episodes, steps)

        counters = self.counters
        counters.iteration += 1
        counters.evaluations += evaluations
        counters.env_steps += steps
        counters.seconds += self._agreed(time.perf_counter() - self._began)
        self.metrics = asdict(counters) | learned | {"failed_episodes": self.failed_episodes} | self._timings
        # `self.log_dict` costs milliseconds, and rounds large counts.
        for logger in self.loggers:
            logger.log_metrics(self.metrics, counters.iteration)
        # With no optimiser registered, this steps Lightning's clock once, so `global_step` is the iteration.
        self.optimizers().step()  # type: ignore[union-attr]
        self.trainer.should_stop |= self.budget_used >= 1

    def _agreed(self, seconds: float) -> float:
        if distributed.world_size() == 1:
            return seconds
        return float(distributed.mean(torch.tensor(seconds, dtype=torch.float64, device=self.device)))

    def _note_failures(self, episodes: Episodes, failed: int) -> None:
        if failed and not self.counters.iteration and episodes.fitness.isnan().all():
            raise RunError("Every first episode gave NaN or infinity. Check the task's observations and rewards.")
        if failed and not self.failed_episodes:
            warnings.warn(
                "Some episodes gave NaN or infinity. They are dropped, and counted as failed_episodes.", stacklevel=1
            )
        self.failed_episodes += failed

    def configure_optimizers(self) -> None:
        """None: each part steps its own `Adam`."""

    def configure_callbacks(self) -> list[Callback]:
        return self.callbacks

    def transfer_batch_to_device(self, batch: Tensor, device: torch.device, dataloader_idx: int) -> Tensor:
        return batch

    def setup(self, stage: str) -> None:
        ranks = self.trainer.world_size
        if ranks > 1 and not isinstance(self.trainer.strategy, PopulationDDP):
            raise InputError("Several ranks need Trainer(strategy=lit_qd.training.strategy.PopulationDDP()).")
        if ranks != self.config.trainer.ranks:
            raise InputError(
                f"The Trainer has {ranks} ranks, but the config has {self.config.trainer.ranks}. "
                "Set trainer.devices and trainer.num_nodes to match."
            )

    def on_fit_start(self) -> None:
        clock = self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.total
        clock.ready = clock.completed = self.counters.iteration
        if self.replay is not None and self._saved_replays:
            self.replay.load_state_dict(self._saved_replays[distributed.rank()], self.device)
            self._saved_replays = []

    def on_train_end(self) -> None:
        trainer = self.trainer
        watchers = [each for each in trainer.callbacks if isinstance(each, LabellingCallback)]  # type: ignore[attr-defined]
        if self.labels_at_end:
            with labelling_bar(trainer) as show:

                def on_progress(share: float) -> None:
                    for watcher in watchers:
                        watcher.on_label_progress(trainer, share)
                    if trainer.received_sigterm:
                        raise Stopped(signal.SIGTERM)
                    show(share)

                self.seed_streams(self.counters.iteration)
                self.final_metrics = self.label_policies(on_progress)
        for watcher in watchers:
            watcher.on_label_end(trainer)

    def teardown(self, stage: str) -> None:
        self.task.close()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Lightning's own progress would count a finished run's one epoch as done, whatever the new budget.
        del checkpoint["loops"]
        checkpoint |= {"epoch": 0, "global_step": self.counters.iteration}
        checkpoint["lit_qd"] = {
            "format_version": FORMAT_VERSION,
            "ranks": distributed.world_size(),
            "config": self._identity(),
            "horizon": (self.config.horizon or self.config.budget).model_dump(),
            "counters": asdict(self.counters),
            "replays": [] if self.replay is None else distributed.collect(self.replay.state_dict()),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved = checkpoint["lit_qd"]
        if saved["ranks"] != self.config.trainer.ranks:
            raise InputError(f"The checkpoint was saved by {saved['ranks']} rank(s), and resumes only with as many.")
        if difference := first_difference(saved["config"], self._identity()):
            raise InputError(f"The checkpoint does not match the config: {difference}.")
        self.config = self.config.model_copy(update={"horizon": Budget(**saved["horizon"])})
        if self.replay is not None and len(saved["replays"]) != saved["ranks"]:
            raise InputError("The checkpoint does not fit this run: it lacks a replay buffer.")
        self.counters, self._saved_replays = Counters(**saved["counters"]), saved["replays"]

    def restore(self, path: Path) -> None:
        """What `Trainer.fit(ckpt_path=path)` does, but at once: a bad file is refused before anything starts."""
        checkpoint = read_checkpoint(path)
        try:
            self.on_load_checkpoint(checkpoint)
            self.load_state_dict(checkpoint["state_dict"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path} does not fit this run's networks and archive: {error}") from None

    def _identity(self) -> dict[str, Any]:
        """All that must stay the same from one checkpoint to the next."""
        fixed = self.config.model_dump(mode="json", exclude={*RESUMABLE_KEYS, "horizon", "compile"})
        fixed["task"].pop("workers", None)
        return fixed | {"the task's class": type(self.task).__qualname__}


class Feed:
    """The collector's batches until the budget is spent.

    It has a length because Lightning would otherwise fetch one batch ahead, with stale policies.
    """

    def __init__(self, module: Algorithm) -> None:
        self.module = module
        self.collector = EpisodeCollector(module.play, self._plan, module.device)

    def _plan(self) -> Plan:
        # Lightning sets the precision around `training_step` alone, and proposing trains networks too.
        with self.module.trainer.precision_plugin.train_step_context():
            return self.module.begin_iteration()

    def __len__(self) -> int:
        return 10**9

    def __iter__(self) -> Iterator[Any]:
        batches = iter(self.collector)
        while self.module.budget_used < 1:
            yield next(batches)
        self.module.trainer.should_stop = True
