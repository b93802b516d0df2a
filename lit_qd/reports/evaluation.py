"""Plays a run's saved policies again, on fresh episodes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch

from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError, RunError
from lit_qd.networks.actor import Actor
from lit_qd.qd.cells import make_cells
from lit_qd.qd.scoring import corrected_metrics, finite_mean
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.tasks import make_task

NOISY_EPISODES = 10
EPISODES_AT_ONCE = 512


@contextmanager
def playing(config: Config, policies: Policies, seed: int) -> Iterator[Rollout]:
    """Builds the run's task, which runs any code that the config names."""
    header = policies.header
    with closing(make_task(config.task)) as task:
        if (task.observations, task.actions) != (header.observations, header.actions):
            raise InputError("The task's observations or actions have changed since these policies were trained.")
        torch.manual_seed(seed)
        yield Rollout(task, Actor(header.mlp, header.actions.discrete))


def evaluate(config: Config, policies: Policies, episodes: int | None, seed: int) -> dict[str, Any]:
    """Flat scores, and for a population a list of them under `members`. Failed episodes are counted, and left out."""
    if not len(policies):
        raise InputError("This run has no policies.")
    with playing(config, policies, seed) as play:
        task = play.task
        task.noisy |= policies.header.basis == "fresh"
        episodes = episodes or (NOISY_EPISODES if task.noisy else 1)
        task.require_room_for(episodes, "--episodes")
        scores = (_of_members if policies.header.kind == "members" else _of_elites)(config, play, policies, episodes)
    if scores["failed_episodes"] == len(policies) * episodes:
        raise RunError("Every episode gave NaN or infinity. Check the task's observations and rewards.")
    return {"policies": len(policies), "episodes": episodes} | scores


def _of_elites(config: Config, play: Rollout, policies: Policies, episodes: int) -> dict[str, Any]:
    assert policies.header.bounds is not None
    cells = make_cells(config.archive, policies.header.bounds)
    offset = (config.task.offset or 0.0) * play.task.episode_length
    parts = []
    for group in policies.weights.split(max(1, EPISODES_AT_ONCE // episodes)):
        played = play(group, episodes)
        parts.append((played.fitness, played.descriptor))
    fitness, descriptor = map(torch.cat, zip(*parts, strict=True))
    stored = corrected_metrics(cells, offset, policies.fitness, policies.descriptor)
    corrected = corrected_metrics(cells, offset, finite_mean(fitness, fitness), finite_mean(descriptor, fitness))
    scores = {name.removeprefix("corrected_"): value for name, value in stored.items()} | corrected
    return scores | {"failed_episodes": int((~fitness.isfinite()).sum())}


def _of_members(config: Config, play: Rollout, policies: Policies, episodes: int) -> dict[str, Any]:
    task, parts = play.task, []
    for block in torch.arange(episodes).split(max(1, EPISODES_AT_ONCE // len(policies))):
        played = play.on_shared_seeds(policies.weights, len(block))
        part = {"return": played.fitness} | task.member_scores(played.state, played.action, played.alive)
        part["length"] = played.length
        parts.append(part | ({"share_at_goal": task.at_goal(played.state[:, :, -1])} if task.has_goal else {}))
    by_episode = {name: torch.cat([part[name].float() for part in parts], dim=1) for name in parts[0]}
    fitness = by_episode.pop("return")  # [members, episodes]
    returns = finite_mean(fitness, fitness)
    columns = {"return": returns, "return_std": finite_mean((fitness - returns.unsqueeze(1)).square(), fitness).sqrt()}
    columns |= {name: finite_mean(values, fitness) for name, values in by_episode.items()}
    return {
        "return_mean": float(returns.nanmean()),
        "return_best": float(returns.nan_to_num(-torch.inf).max()),
        "failed_episodes": int((~fitness.isfinite()).sum()),
        "members": [
            {"member": member} | {name: float(values[member]) for name, values in columns.items()}
            for member in range(len(policies))
        ],
    }
