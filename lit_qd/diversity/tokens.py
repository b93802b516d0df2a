"""What the trajectory encoder reads: each step's weighted observation, beside its action."""

import torch
from torch import Tensor, nn

from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes, usable_states
from lit_qd.errors import InputError
from lit_qd.networks.state import ObservationScaler
from lit_qd.tasks.base import Task


class Tokens(nn.Module):
    emphasis: Tensor  # [observation_size]

    def __init__(self, task: Task, weights: float | dict[int, float] | None, length: int) -> None:
        """Without `weights`, observations are standardised. An episode gives at most `length` tokens."""
        super().__init__()
        self.observe, self.standardises, self.length = task.observe, weights is None, length
        self.size = task.observation_size + task.actions.size
        self.scaled = ObservationScaler(task.observations)
        self.register_buffer("emphasis", _emphasis(weights, task.observation_size))

    def update(self, episodes: Episodes) -> None:
        if self.standardises:
            self.scaled.update(self.observe(usable_states(episodes)))

    def forward(self, observation: Tensor, action: Tensor) -> Tensor:
        return torch.cat([self.emphasis * self.scaled(observation), action], dim=-1)

    def of(self, replay: EpisodeReplay, episode: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of stored episodes `[...]`: tokens `[..., length, size]`, which of them exist, and the mean of all steps."""
        steps, mask = replay.strided(episode, self.length)
        anchor = self(*replay.stored.mean_step[episode].tensor_split([len(self.emphasis)], dim=-1))
        return self(self.observe(steps.state), steps.action), mask, anchor


def _emphasis(weights: float | dict[int, float] | None, size: int) -> Tensor:
    if not isinstance(weights, dict):
        return torch.full((size,), weights or 1.0)
    if max(weights, default=0) >= size:
        raise InputError(
            f"algorithm.observation_weights names index {max(weights)}, but there are {size} observations."
        )
    return torch.tensor([weights.get(index, 0.0) for index in range(size)])
