"""Plays a run's saved policies again, on fresh episodes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from lit_qd.collection.rollout import Rollout
from lit_qd.collection.ways import has_ways, usual_ways
from lit_qd.errors import InputError, RunError
from lit_qd.networks.actor import Actor
from lit_qd.networks.stacked import StackedMLP
from lit_qd.population.distinct import OPTIMALITY, judge_members
from lit_qd.qd.cells import make_cells
from lit_qd.qd.labelling import Labels, Samples
from lit_qd.qd.scoring import corrected_metrics, finite_mean
from lit_qd.runs.policies import Header, Policies
from lit_qd.settings.config import Config
from lit_qd.settings.qd import ArchiveSettings
from lit_qd.tasks import make_task
from lit_qd.tasks.base import Task

NOISY_EPISODES = 10
EPISODES_AT_ONCE = 512
JUDGING_EPISODES = 16

Columns = dict[str, Tensor]
"""Each `[policies, episodes, ...]`."""


class Evaluation(NamedTuple):
    scores: dict[str, Any]
    """Flat, but for a population's list of them under `members`."""
    table: list[dict[str, Any]]
    """As `Policies.table`, but of these episodes, and with each policy's `stored_fitness`."""


class _AsOneOfMany(StackedMLP):
    """Rounds as in a large batch. A gait magnifies any other rounding, and would miss its label when alone."""

    many: ClassVar = 1


@contextmanager
def playing(config: Config, policies: Policies, seed: int) -> Iterator[Rollout]:
    """Builds the run's task, which runs any code that the config names."""
    header = policies.header
    with closing(make_task(config.task)) as task:
        if (task.observations, task.actions) != (header.observations, header.actions):
            raise InputError(
                "The task's observations or actions have changed since these policies were trained: they were "
                f"{_spaces(header)}, and are now {_spaces(task)}."
            )
        task.noisy |= header.basis == "fresh"  # trained policies may meet noise that the probe does not
        torch.manual_seed(seed)
        batch = getattr(config.algorithm, "batch_size", 0) // config.trainer.ranks
        mlp = _AsOneOfMany(**asdict(header.mlp)) if batch >= StackedMLP.many else header.mlp
        yield Rollout(task, Actor(mlp, header.actions.discrete))


def _spaces(source: Task | Header) -> str:
    actions, sizes = source.actions, " + ".join(str(part.size) for part in source.observations)
    kind = "discrete actions" if actions.discrete else f"actions from {list(actions.low)} to {list(actions.high)}"
    return f"{sizes} observations and {actions.size} {kind}"


def evaluate(
    config: Config, policies: Policies, episodes: int | None, seed: int, trained: Config | None = None
) -> Evaluation:
    """`trained` is the run's own config, if `config` changes its task. Failed episodes are counted, and left out."""
    if not len(policies):
        raise InputError("This run has no policies.")
    are_members = policies.header.kind == "members"
    with playing(config, policies, seed) as play:
        task = play.task
        episodes = episodes or (NOISY_EPISODES if task.noisy else 1)
        task.require_room_for(episodes, "--episodes")
        columns, ways = (_play_members if are_members else _play_elites)(play, policies, episodes)
        fitness = columns.pop("fitness")
        if (failed := int((~fitness.isfinite()).sum())) == fitness.numel():
            raise RunError("Every episode gave NaN or infinity. Check the task's observations and rewards.")
        labels = labels_of(fitness, columns.pop("descriptor"), task.noisy)
        further = {name: finite_mean(values, fitness) for name, values in columns.items()}

        scores: dict[str, Any] = {"policies": len(policies), "episodes": episodes}
        if are_members:
            optimality = getattr(config.algorithm, "optimality", None) or OPTIMALITY
            verdict = judge_members(play, policies.weights, labels.fitness, min(episodes, JUDGING_EPISODES), optimality)
            scores |= _of_members(fitness, further) | verdict.metrics
        else:
            scores |= _of_elites(trained or config, config, task, policies, labels)
    scores |= {"ways": len(set(ways) - {""})} if ways else {}
    scores |= {"best_member": int(labels.fitness.nan_to_num(-torch.inf).argmax()), "failed_episodes": failed}

    header = policies.header.model_copy(update={"descriptor_names": task.descriptor_names, "routes": tuple(ways)})
    rows = replace(policies, header=header, **labels._asdict()).table()
    for name, column in (further | {"stored_fitness": policies.fitness}).items():
        for row, value in zip(rows, column.tolist(), strict=True):
            row.setdefault(name, value)
    return Evaluation(scores, rows)


def labels_of(fitness: Tensor, descriptor: Tensor, noisy: bool) -> Labels:
    """From `[policies, episodes]` and `[policies, episodes, descriptor_size]`, without paths."""
    count, episodes = fitness.shape
    scores = torch.cat([fitness.unsqueeze(-1), descriptor], dim=-1).flatten(0, 1)
    policy = torch.arange(count).repeat_interleave(episodes)
    labels = Samples(policy, scores, torch.empty(len(policy), 0, 2)).labels(count)
    if noisy or episodes > 1:
        return labels
    return labels._replace(fitness_std=0 * labels.fitness.abs(), descriptor_std=0 * labels.descriptor.abs())


def _play_elites(play: Rollout, policies: Policies, episodes: int) -> tuple[Columns, list[str]]:
    parts, ways = [], []
    for group in policies.weights.split(max(1, EPISODES_AT_ONCE // episodes)):
        played = play(group, episodes)
        parts.append({"fitness": played.fitness, "descriptor": played.descriptor})
        ways += usual_ways(play.task, played) if has_ways(play.task) else []
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}, ways


def _play_members(play: Rollout, policies: Policies, episodes: int) -> tuple[Columns, list[str]]:
    task, parts, ways = play.task, [], list[str]()
    for block in torch.arange(episodes).split(max(1, EPISODES_AT_ONCE // len(policies))):
        played = play.on_shared_seeds(policies.weights, len(block))
        ways = ways or (usual_ways(task, played) if has_ways(task) else [])
        part = {"fitness": played.fitness, "descriptor": played.descriptor}
        part |= task.member_scores(played.state, played.action, played.alive) | {"length": played.length}
        parts.append(part | ({"share_at_goal": task.at_goal(played.state[:, :, -1])} if task.has_goal else {}))
    return {name: torch.cat([part[name].float() for part in parts], dim=1) for name in parts[0]}, ways


def _of_elites(trained: Config, config: Config, task: Task, policies: Policies, labels: Labels) -> dict[str, Any]:
    """The stored labels' scores in the run's cells, and the new ones' in those of the task that was played."""
    bounds = policies.header.bounds
    assert bounds is not None
    cells = make_cells(trained.archive, bounds)
    offset = (trained.task.offset or 0.0) * (task.episode_length if trained.task == config.task else _length(trained))
    stored = corrected_metrics(cells, offset, policies.fitness, policies.descriptor)
    scores = {name.removeprefix("corrected_"): value for name, value in stored.items()}
    if task.descriptor_bounds is None:
        return scores | {"corrected_max_fitness": float(labels.fitness.nan_to_num(-torch.inf).max())}
    if task.descriptor_bounds != bounds:
        same_axes = len(task.descriptor_bounds) == len(bounds)
        cells = make_cells(trained.archive if same_axes else ArchiveSettings(), task.descriptor_bounds)
    offset = (config.task.offset or 0.0) * task.episode_length
    return scores | corrected_metrics(cells, offset, labels.fitness, labels.descriptor)


def _length(config: Config) -> int:
    """A config may leave its episodes' length to the environment."""
    if config.task.episode_length:
        return config.task.episode_length
    with closing(make_task(config.task)) as task:
        return task.episode_length


def _of_members(fitness: Tensor, further: Columns) -> dict[str, Any]:
    returns = finite_mean(fitness, fitness)
    columns = {"return": returns, "return_std": finite_mean((fitness - returns.unsqueeze(1)).square(), fitness).sqrt()}
    return {
        "return_mean": float(returns.nanmean()),
        "return_best": float(returns.nan_to_num(-torch.inf).max()),
        "members": [
            {"member": member} | {name: float(values[member]) for name, values in (columns | further).items()}
            for member in range(len(returns))
        ],
    }
