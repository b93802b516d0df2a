"""What a few random episodes tell of a task before training: its rewards' offset, and its observations' units."""

from functools import cached_property

import torch
from torch import Tensor

from lit_qd.collection.episodes import Episodes
from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import Actor, random_actions
from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.stacked import StackedMLP
from lit_qd.networks.summary import damping
from lit_qd.seeding import seeded
from lit_qd.tasks.base import Task

EPISODES = 16
SAME_QUANTITY = 0.999
"""Two columns this closely correlated are one quantity, perhaps in other units."""


class Survey:
    """Its episodes are played when first needed, and ignore the run's seed."""

    def __init__(self, task: Task) -> None:
        self.task = task

    @cached_property
    def episodes(self) -> Episodes:
        task = self.task
        task.require_room_for(EPISODES, "task.episode_length")
        actor = Actor(StackedMLP((task.observation_size, task.actions.size)), task.actions.discrete)
        with seeded(0):
            noise = random_actions((task.episode_length, 1, EPISODES), task.actions, torch.device("cpu"))
            # Half of them hold one extreme action throughout, as many evolved policies do.
            noise[:, :, ::2] = noise[:1, :, ::2].sign()
            return Rollout(task, actor)(torch.zeros(1, actor.mlp.parameter_count), EPISODES, noise)

    def offset(self) -> float:
        """For each step. It lifts the worst episode just above 0."""
        worst = float(self.episodes.fitness.nan_to_num(0, 0, 0).min())
        return float(f"{max(0.0, -1.1 * worst / self.task.episode_length):.3g}")

    def scaler(self) -> ObservationScaler:
        """For an archive, whose genotypes must go on meaning the same, so it is never updated.

        Random episodes say little of how far trained ones go. An observation that is one of the descriptor's inputs
        therefore takes its scale from the descriptor's bounds, which become -1 and 1.
        """
        task, scaled = self.task, ObservationScaler(self.task.observations)
        starts, states = self.episodes.state[0, :, 0], self.episodes.state[:, :, 1:][self.episodes.alive]
        observations = task.observe(torch.cat([starts, states]))
        scaled.update(observations[observations.isfinite().all(1)])
        for described, bounds in zip(task.describe(states).T, task.descriptor_bounds or (), strict=False):
            for column, middle, half in _spans(task.observe(states), described, bounds):
                if half > scaled.std[column]:
                    scaled.mean[column], scaled.std[column] = middle, half
        if task.observations[-1].remembered:
            scaled.std *= damping(observations[observations.isfinite().all(1)], task.unwrapped.observation_size)
        scaled.mean.masked_fill_(scaled.one_hot, 0.0)
        scaled.std.masked_fill_(scaled.one_hot, 1.0)
        return scaled


def _spans(observations: Tensor, described: Tensor, bounds: tuple[float, float]) -> list[tuple[int, float, float]]:
    """Each column of `[rows, size]` that follows `described`, `[rows]`, with the middle and half-width of `bounds`."""
    known = described.isfinite() & observations.isfinite().all(1)
    y, x = observations[known].double(), described[known].double().unsqueeze(1)
    y_gap, x_gap = y - y.mean(0), x - x.mean()
    covariance = (x_gap * y_gap).sum(0)
    slope, correlation = covariance / x_gap.square().sum(), covariance / (x_gap.norm() * y_gap.norm(dim=0))
    middle = y.mean(0) + slope * (sum(bounds) / 2 - x.mean())
    spans = []
    for column in (correlation.abs() > SAME_QUANTITY).nonzero()[:, 0].tolist():
        # Rounded, so that an observation that already spans [-1, 1] is left exactly as it is.
        half = float(f"{abs(slope[column]) * (bounds[1] - bounds[0]) / 2:.3g}")
        spans.append((column, round(float(middle[column]) / half, 3) * half, half))
    return spans
