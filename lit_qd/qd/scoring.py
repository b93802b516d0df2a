"""What makes QD-scores comparable between runs, and honest on noisy tasks."""

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import Actor, random_actions
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Cells
from lit_qd.tasks.base import Task

OFFSET_EPISODES = 16
REPLAY_EPISODES = 512


def measure_offset(task: Task) -> float:
    """A per-step offset that lifts the worst of some random episodes just above 0. It ignores the run's seed."""
    actor = Actor(StackedMLP((task.observation_size, task.actions.size)), task.actions.discrete)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        noise = random_actions((task.episode_length, 1, OFFSET_EPISODES), task.actions, torch.device("cpu"))
        # Half of them hold one extreme action throughout, as many evolved policies do.
        noise[:, :, ::2] = noise[:1, :, ::2].sign()
        episodes = Rollout(task, actor)(torch.zeros(1, actor.mlp.parameter_count), OFFSET_EPISODES, noise)
    worst = float(episodes.fitness.nan_to_num(0).min())
    return float(f"{max(0.0, -1.1 * worst / task.episode_length):.3g}")


class Survey:
    def __init__(self, task: Task) -> None:
        self.task = task

    def offset(self) -> float:
        self.task.require_room_for(OFFSET_EPISODES, "task.episode_length")
        return measure_offset(self.task)


def replay_scores(play: Rollout, weights: Tensor, episodes: int) -> tuple[Tensor, Tensor]:
    """Each policy's mean fitness and descriptor over fresh episodes, with the policies shared among ranks."""
    count, ranks = len(weights), distributed.world_size()
    padded = weights[torch.arange(count + -count % ranks, device=weights.device) % count]
    fitness, descriptor = [], []
    for group in padded[distributed.share(len(padded))].split(max(1, REPLAY_EPISODES // episodes)):
        played = play(group, episodes)
        fitness.append(played.fitness.mean(1))
        descriptor.append(played.descriptor.mean(1))
    return distributed.gather(torch.cat(fitness))[:count], distributed.gather(torch.cat(descriptor))[:count]


def corrected_metrics(cells: Cells, offset: float, fitness: Tensor, descriptor: Tensor) -> dict[str, float]:
    """The metrics of an archive filled afresh with replayed scores, which luck no longer flatters."""
    archive = Archive(cells, 0, offset).to(fitness.device)
    archive.add(fitness.new_zeros(len(fitness), 0), fitness, descriptor)
    metrics = archive.metrics()
    return {f"corrected_{name}": metrics[name] for name in ("qd_score", "coverage", "max_fitness")}


def novelty(descriptor: Tensor, known: Tensor, neighbours: int) -> Tensor:
    """Mean distance to the nearest known descriptors: `[rows, size]`, `[known, size]` -> `[rows]`."""
    distance = torch.cdist(descriptor, known, compute_mode="donot_use_mm_for_euclid_dist")
    return distance.topk(min(neighbours, len(known)), largest=False).values.mean(-1)
