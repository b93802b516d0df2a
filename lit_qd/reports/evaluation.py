"""Plays a run's saved policies again, on fresh episodes."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch

from lit_qd.collection.rollout import Rollout
from lit_qd.errors import InputError
from lit_qd.networks.actor import Actor
from lit_qd.qd.cells import make_cells
from lit_qd.qd.scoring import corrected_metrics, replay_scores
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.tasks import make_task

NOISY_EPISODES = 10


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
    """Flat scores, and for a population a list of them under `members`."""
    if not len(policies):
        raise InputError("This run has no policies.")
    with playing(config, policies, seed) as play:
        task = play.task
        episodes = episodes or (NOISY_EPISODES if task.noisy else 1)
        task.require_room_for(episodes, "--episodes")
        about = {"policies": len(policies), "episodes": episodes}
        if policies.header.kind == "members":
            members = [_member_scores(play, policies, member, episodes) for member in range(len(policies))]
            returns = torch.tensor([member["return"] for member in members])
            best = returns.nan_to_num(-torch.inf).max()
            return about | {"return_mean": float(returns.nanmean()), "return_best": float(best), "members": members}

        assert policies.header.bounds is not None
        cells = make_cells(config.archive, policies.header.bounds)
        offset = (config.task.offset or 0.0) * task.episode_length
        stored = corrected_metrics(cells, offset, policies.fitness, policies.descriptor)
        corrected = corrected_metrics(cells, offset, *replay_scores(play, policies.weights, episodes))
        return about | {name.removeprefix("corrected_"): value for name, value in stored.items()} | corrected


def _member_scores(play: Rollout, policies: Policies, member: int, episodes: int) -> dict[str, float]:
    task, played = play.task, play(policies.weights[member : member + 1], episodes)
    by_episode = task.member_scores(played.state, played.action, played.alive) | {"length": played.length}
    if task.has_goal:
        by_episode["share_at_goal"] = task.at_goal(played.state[:, :, -1])
    returns = {"return": float(played.fitness.mean()), "return_std": float(played.fitness.std(correction=0))}
    return {"member": member} | returns | {name: float(values.float().mean()) for name, values in by_episode.items()}
