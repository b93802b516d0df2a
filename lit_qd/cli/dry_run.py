"""What `check` does once its config has passed: the part that needs torch."""

import json
import math
import shlex
import time
from contextlib import closing
from datetime import timedelta
from typing import Any

import torch

from lit_qd import machine
from lit_qd.api import build
from lit_qd.cli import forecast
from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError
from lit_qd.memory import described, gigabytes
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.labelling import SHARE_OF_RUN
from lit_qd.settings.config import Config
from lit_qd.tasks import make_task
from lit_qd.training.module import Algorithm
from lit_qd.training.trainer import make_trainer

TIMED = 4
SAMPLED_POLICIES = 64
BOUNDS_MARGIN = 0.25


def dry_run(config: Config) -> None:
    ranks = config.trainer.ranks
    if config.task.descriptor_keys.sources and not config.task.descriptor_keys.bounds:
        config = _with_suggested_bounds(config)
    timed = _for_timing(config)
    trainer = make_trainer(timed.trainer)
    if ranks > 1:
        # These refuse devices that are not there and ranks that do not fit together, and start nothing.
        make_trainer(config.trainer)
        build(config).task.close()

    began = time.perf_counter()
    module = build(timed)
    print(_about_the_task(module), flush=True)
    # Whole periods, so that a surrogate's refits count for their share.
    period = getattr(getattr(config.algorithm, "surrogate", None), "refit_every", 1)
    meter = forecast.Meter(module, forecast.WARM_UP + period * math.ceil(TIMED / period))
    module.callbacks, module.labels_at_end = [meter], False
    setting_up = time.perf_counter() - began
    with meter.watching_memory():
        trainer.fit(module)

    last, device = meter.laps[-1], trainer.strategy.root_device
    place = "one GPU" if device.type == "cuda" else f"{torch.get_num_threads()} CPU thread(s)"
    print(f"Tried {len(meter.laps)} iterations on {place}: {last.env_steps / last.seconds:,.0f} steps/s.")
    print(f"Time:   {_time(meter, setting_up, ranks)}")
    print(f"Memory: {_memory(meter, device, ranks)}")
    if module.replay is not None and module.replay.folder:
        size = gigabytes(forecast.replay_bytes(meter)[1])
        print(
            f"Disk:   about {size}{' a rank' * (ranks > 1)} in {module.replay.folder}, and twice that for checkpoints"
        )


def _about_the_task(module: Algorithm) -> str:
    task, config = module.task, module.config
    kind = "discrete" if task.actions.discrete else "continuous"
    lines = [
        f"{config.algorithm.name} on {config.task.name}: {task.observation_size} observation numbers, "
        f"{task.actions.size} {kind} actions, at most {task.episode_length:,} steps an episode.",
        "The task is noisy: one policy's episodes differ."
        if task.noisy
        else "The task is not noisy: one episode gives a policy's score.",
        *task.findings,
    ]
    return "\n".join(lines)


def _changed(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    return settings.model_copy(update={name: _changed(getattr(settings, name), rest, value) if rest else value})


def _for_timing(config: Config) -> Config:
    if config.trainer.ranks > 1:
        config = _changed(_changed(config, "trainer.devices", 1), "trainer.num_nodes", 1)
    if hasattr(config.learner, "random_steps"):
        config = _changed(config, "learner.random_steps", 0)  # They bring no updates, and would pass for fast ones.
    return config


def _time(meter: forecast.Meter, setting_up: float, ranks: int) -> str:
    module = meter.module
    training = forecast.predicted_seconds(meter.laps, module.config.budget.minutes)
    labels = module.task.noisy and module.config.archive.replays != 0
    labels_elites = labels and module.policies().header.kind == "elites"
    labelling = SHARE_OF_RUN * training * labels_elites
    total, part = (timedelta(seconds=math.ceil(each)) for each in (setting_up + training + labelling, labelling))
    return f"about {total}{f' on one rank of the {ranks}' * (ranks > 1)}{f', with {part} of labelling' * labels_elites}"


def _memory(meter: forecast.Meter, device: torch.device, ranks: int) -> str:
    likely, full = (forecast.predicted_bytes(meter, each) for each in (forecast.predicted_coverage(meter.laps), 1))
    text = f"about {gigabytes(likely)}{' a rank' * (ranks > 1)}"
    if full > 1.1 * likely:
        text += f", or {gigabytes(full)} if the archive fills"
    text += f"; {described(machine.memory_limit())}"
    if device.type == "cuda":
        text += f". On the GPU, {gigabytes(torch.cuda.max_memory_reserved(device))}"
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
    return _changed(config, "task.descriptor.bounds", tuple(bounds))


def rounded_bounds(least: float, most: float) -> tuple[float, float]:
    """Round numbers that hold both, with room to spare."""
    margin = BOUNDS_MARGIN * (most - least) or 1.0
    digits = -math.floor(math.log10(margin))
    step = 10.0**-digits
    low, high = math.floor((least - margin) / step), math.ceil((most + margin) / step)
    return round(low * step, digits), round(high * step, digits)
