"""What `check` does once its config has passed: the part that needs torch."""

import json
import math
import shlex
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import torch
from lightning import Callback, Trainer

from lit_qd.api import build
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.checking import check
from lit_qd.settings.config import Config
from lit_qd.settings.qd import WithSurrogate
from lit_qd.settings.tasks import AdapterSettings
from lit_qd.tasks import make_task
from lit_qd.training.module import Algorithm
from lit_qd.training.trainer import make_trainer

WARM_UP = 2
"""Iterations that pay for compiling: the first plays, and the second is the first to imagine."""
TIMED = 4
SAMPLED_POLICIES = 64
BOUNDS_MARGIN = 0.25


@dataclass
class Lap:
    seconds: float
    used: float  # share of the budget
    env_steps: int


class Stopwatch(Callback):
    def __init__(self, module: Algorithm, iterations: int) -> None:
        self.module, self.iterations = module, iterations
        self.laps: list[Lap] = []
        self.most_bytes = 0

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        counters = self.module.counters
        self.laps.append(Lap(counters.seconds, self.module.budget_used, counters.env_steps))
        self.most_bytes = max(self.most_bytes, psutil.Process().memory_info().rss)
        trainer.should_stop |= len(self.laps) >= self.iterations


def dry_run(config: Config) -> None:
    began, ranks = time.perf_counter(), config.trainer.ranks
    if isinstance(config.task, AdapterSettings) and config.task.descriptor and not config.task.descriptor.bounds:
        config = _with_suggested_bounds(config)
    timed = _for_timing(config)
    trainer = make_trainer(timed.trainer)
    if ranks > 1:
        make_trainer(config.trainer)  # It refuses devices that are not there, and starts nothing.

    module = build(timed)
    task, algorithm = module.task, config.algorithm
    kind = "discrete" if task.actions.discrete else "continuous"
    print(
        f"{algorithm.name} on {config.task.name}: {task.observation_size} observation numbers, "
        f"{task.actions.size} {kind} actions, at most {task.episode_length:,} steps an episode.",
        flush=True,
    )
    # Whole periods, so that a surrogate's refits count for their share.
    period = algorithm.surrogate.refit_every if isinstance(algorithm, WithSurrogate) else 1
    stopwatch = Stopwatch(module, WARM_UP + period * math.ceil(TIMED / period))
    module.callbacks = [stopwatch]
    setting_up = time.perf_counter() - began
    trainer.fit(module)

    laps = stopwatch.laps
    seconds = setting_up + predicted_seconds(laps, config.budget.minutes)
    rate = laps[-1].env_steps / laps[-1].seconds
    device = "one GPU" if trainer.strategy.root_device.type == "cuda" else f"{torch.get_num_threads()} CPU thread(s)"
    print(f"Tried {len(laps)} iterations on {device}: {rate:,.0f} steps/s.")
    print(f"Time:   about {timedelta(seconds=math.ceil(seconds))}{f' on one rank of the {ranks}' * (ranks > 1)}")
    print(f"Memory: {_memory(module, stopwatch, trainer)}{' a rank' * (ranks > 1)}")


def _for_timing(config: Config) -> Config:
    data = config.plain()
    if config.trainer.ranks > 1:
        data["trainer"] |= {"devices": 1, "num_nodes": 1}
    if hasattr(config.learner, "random_steps"):
        data["learner"]["random_steps"] = 0  # They come with no updates, and would pass for fast iterations.
    return check(data)


def predicted_seconds(laps: list[Lap], most_minutes: float | None) -> float:
    """The time so far, and the rest of the budget at the pace of the laps after the warm-up."""
    last = laps[-1]
    if last.used >= 1:
        return last.seconds
    warm = laps[WARM_UP - 1]
    rest = (1 - last.used) * (last.seconds - warm.seconds) / (last.used - warm.used)
    return min(last.seconds + rest, 60 * (most_minutes or math.inf))


def _memory(module: Algorithm, stopwatch: Stopwatch, trainer: Trainer) -> str:
    """Pages of a buffer or an archive take up memory only once they are written, so those to come are added."""
    device, last, growth = trainer.strategy.root_device, stopwatch.laps[-1], 0.0
    if (replay := module.replay) is not None:
        rows = min(replay.capacity, last.env_steps / min(1, last.used))
        growth += 4 * sum(replay.widths) * (2 * rows - len(replay))  # A checkpoint copies the rows.
    if (archive := getattr(module, "archive", None)) is not None:
        growth += 2 * archive.genotype.nbytes
    total = psutil.virtual_memory().total
    text = f"about {(stopwatch.most_bytes + growth) / 1e9:.1f} GB of this machine's {total / 1e9:.0f} GB"
    if device.type == "cuda":
        text += f", and {torch.cuda.max_memory_reserved(device) / 1e9:.1f} GB on the GPU"
    return text


def _with_suggested_bounds(config: Config) -> Config:
    with closing(make_task(config.task)) as task:
        torch.manual_seed(config.seed)
        actor = Actor(StackedMLP((task.observation_size, 64, task.actions.size)), task.actions.discrete)
        # Larger weights saturate the actions, which takes an episode further than a fresh policy goes.
        weights = torch.cat([actor.mlp.initial(SAMPLED_POLICIES // 2, gain) for gain in (1, 4)])
        descriptor = Rollout(task, actor)(weights).descriptor[:, 0]  # [episodes, descriptor_size]
    descriptor = descriptor[descriptor.isfinite().all(1)]
    if not len(descriptor):
        raise InputError("task.descriptor is NaN or infinite in every sampled episode.")
    bounds = [rounded_bounds(float(axis.min()), float(axis.max())) for axis in descriptor.T]
    override = shlex.quote(f"task.descriptor.bounds={json.dumps(bounds)}")
    print(
        f"task.descriptor has no bounds, and an archive needs them. {len(descriptor)} episodes of random policies "
        f"suggest\n\n    {override}\n\nAdd that to `fit`, or to the file. Widen them if trained policies will go "
        "further. The figures below assume them."
    )
    data = config.plain()
    data["task"]["descriptor"]["bounds"] = bounds
    return check(data)


def rounded_bounds(least: float, most: float) -> tuple[float, float]:
    """Round numbers that hold both, with room to spare."""
    margin = BOUNDS_MARGIN * (most - least) or 1.0
    digits = -math.floor(math.log10(margin))
    step = 10.0**-digits
    low, high = math.floor((least - margin) / step), math.ceil((most + margin) / step)
    return round(low * step, digits), round(high * step, digits)
