"""The observations as members are compared in them."""

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes, usable_steps
from lit_qd.errors import InputError
from lit_qd.networks.moments import ObservationScaler
from lit_qd.population.outline import POINTS, outline
from lit_qd.tasks.base import Task


class Features(nn.Module):
    """A step is its observation, without the policy's memory, beside its action.

    Calling this standardises steps, and weights them to a total variance of 1, so that no distance has a unit.
    """

    worth: Tensor  # [observations]: how much each is worth differing in. DDM learns it.
    steered: Tensor  # [observations]: whether episodes have ever differed in it at one time, unlike in a clock
    part: Tensor  # [observations]: the columns of one class variable share a number
    weights: Tensor  # [size]

    def __init__(self, task: Task, given: float | dict[int, float] | None = None) -> None:
        """With weights `given` by index, only those observations count."""
        super().__init__()
        self.observe, parts = task.raw_observation, tuple(part for part in task.observations if not part.remembered)
        self.observed = count = sum(part.size for part in parts)
        self.size = count + task.actions.size
        given = given if isinstance(given, dict) else dict.fromkeys(range(count), 1.0)
        if max(given) >= count:
            raise InputError(
                f"algorithm.observation_weights names index {max(given)}, but there are {count} observations."
            )
        self.scaled = ObservationScaler(parts)
        widths = [width for part in parts for width in ([part.size] if part.classes else [1] * part.size)]
        self.register_buffer("part", torch.arange(len(widths)).repeat_interleave(torch.tensor(widths)), False)
        self.register_buffer("worth", torch.tensor([given.get(index, 0.0) ** 2 for index in range(count)]))
        self.register_buffer("steered", torch.zeros(self.observed, dtype=torch.bool))
        self.register_buffer("weights", torch.zeros(self.size))
        self.weigh()

    def steps(self, next_state: Tensor, action: Tensor) -> Tensor:
        """`[..., size]`, raw."""
        return torch.cat([self.observe(next_state), action], dim=-1)

    def outlines(self, played: Episodes, points: int = POINTS) -> Tensor:
        """`[policies, episodes, points, size]`, raw."""
        return outline(self.steps(played.state[:, :, 1:], played.action), played.length, points)

    def stored_outlines(self, replay: EpisodeReplay, episode: Tensor, most_steps: int, points: int) -> Tensor:
        """`[episodes, points, size]`, raw."""
        steps, mask = replay.strided(episode, min(most_steps, int(replay.stored.length[episode].max())))
        return outline(self.steps(steps.next_state, steps.action), mask.sum(-1), points)

    def update(self, episodes: Episodes) -> None:
        seen, live = self.observe(episodes.state[:, :, 1:]), usable_steps(episodes)
        self.scaled.update(seen[live])
        live = live.unsqueeze(-1)
        differs = seen.where(live, -torch.inf).amax((0, 1)) > seen.where(live, torch.inf).amin((0, 1))
        self.steered |= distributed.total(differs.any(0).int()).bool()
        self.weigh()

    def weigh(self, worth: Tensor | None = None) -> None:
        """A class variable's columns share what they are worth."""
        totals = torch.zeros_like(self.worth)
        if worth is not None:
            self.worth.copy_(totals.index_add(0, self.part, worth)[self.part])
        worth = self.worth * self.steered
        columns = totals.index_add(0, self.part, self.steered.float())[self.part].clamp(min=1)
        total, actions = (worth / columns).sum(), self.size - self.observed
        # Where no action changes what is seen, as in a bandit, the actions are all that can differ.
        self.weights.copy_(torch.cat([worth / total.clamp(min=1e-30), ((total == 0) / actions).expand(actions)]).sqrt())

    def forward(self, steps: Tensor) -> Tensor:
        seen, action = steps.tensor_split([self.observed], dim=-1)
        return self.weights * torch.cat([self.scaled(seen), action], dim=-1)
