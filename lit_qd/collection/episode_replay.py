"""A replay buffer that a population shares, and that remembers which episode each step belongs to."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay, Transitions
from lit_qd.collection.samplers import StrideSampler, WindowSampler
from lit_qd.settings.replay import ReplaySettings
from lit_qd.tasks.base import Task

REWARD_COLUMN = -2

Credit = Callable[[Transitions], Tensor]
"""What steps earned, in place of what they were paid."""


class Stored(NamedTuple):
    """One entry for each stored episode, oldest first."""

    start: Tensor  # how many rows had been written before it
    length: Tensor
    member: Tensor  # -1 once that member has started again
    fitness: Tensor
    descriptor: Tensor  # [episodes, descriptor_size]


class Windows(NamedTuple):
    """A few steps of an episode as one transition, with the discounts inside it already applied."""

    transitions: Transitions
    pick: Tensor  # its episode's place in the pool
    share: Tensor  # the discounted share of its episode's steps that it spans


class EpisodeReplay(Replay):
    """The capacity must hold a whole batch of episodes."""

    def __init__(self, task: Task, capacity: int, members: int, settings: ReplaySettings | None = None) -> None:
        super().__init__(task, capacity, settings)
        self.members = members
        self.stored: Stored = Stored(*[torch.empty(0)] * len(Stored._fields))
        self.fresh = 0
        """How many of the stored episodes came with the last batch: 0 if all of it failed."""

    def add(self, episodes: Episodes) -> None:
        finite = episodes.fitness.isfinite()
        length = episodes.length[finite]
        start = self.written + length.cumsum(0) - length
        new = Stored(start, length, finite.nonzero()[:, 0], episodes.fitness[finite], episodes.descriptor[finite])
        joined = map(torch.cat, zip(self.stored, new, strict=True)) if self.written else new
        super().add(episodes)
        self.stored, self.fresh = Stored(*joined), len(length)
        overwritten = int((self.stored.start < self.written - self.capacity).sum())
        self.stored = Stored(*(column[overwritten:] for column in self.stored))

    def newest(self, count: int) -> Tensor:
        """The indices of the last `count` episodes, or of all."""
        stored = len(self.stored.start)
        return torch.arange(max(0, stored - count), stored, device=self.stored.start.device)

    def some(self, count: int) -> Tensor:
        """The indices of `count` episodes drawn uniformly, or of all."""
        return torch.randperm(len(self.stored.start), device=self.stored.start.device)[:count]

    def some_of_each(self, count: int) -> Tensor:
        """The indices of up to `count` of each member's own episodes, and of as many of anyone's."""
        order = self.some(len(self.stored.start))
        own = self.owned(order)
        taken = (own & (own.cumsum(1) <= count)).any(0)
        taken[:count] = True
        return order[taken]

    def disown(self, who: Tensor) -> None:
        """`[members]`. What these have played so far is nobody's own."""
        member = self.stored.member
        self.stored = self.stored._replace(member=member.masked_fill(who[member], -1))

    def owned(self, pool: Tensor) -> Tensor:
        """`[members, pool]`: who played each episode. A member that played none borrows them all."""
        own = self.stored.member[pool] == torch.arange(self.members, device=pool.device).unsqueeze(1)
        return own | ~own.any(1, keepdim=True)

    def strided(self, episode: Tensor, limit: int, jitter: bool = False) -> tuple[Transitions, Tensor]:
        """At most `limit` evenly spaced steps of each episode, `[..., limit]`, and which of them exist."""
        length = self.stored.length[episode]
        steps, _ = self.draw(StrideSampler(self.stored.start[episode], length, limit, jitter), (*episode.shape, limit))
        return steps, torch.arange(limit, device=episode.device) < length.unsqueeze(-1)

    def windows(
        self,
        pool: Tensor,
        shape: tuple[int, int, int],
        steps: int,
        discount: float,
        own_share: float = 0.0,
        credit: Credit | None = None,
    ) -> Windows:
        """Windows of up to `steps` steps, uniform over the steps of `pool`: `[updates, members, batch]`."""
        chance = self.stored.length[pool].float().expand(shape[1], -1)
        if own_share:
            own = chance * self.owned(pool)
            chance = torch.lerp(chance / chance.sum(1, keepdim=True), own / own.sum(1, keepdim=True), own_share)
        sampler = WindowSampler(self.stored.start[pool], self.stored.length[pool], chance, shape, steps)
        if steps == 1:
            first, drawn = self.draw(sampler, shape)
            first = first._replace(
                reward=credit(first) if credit else first.reward, continues=discount * first.continues
            )
            return Windows(first, drawn["pick"], 1 / drawn["length"])

        ends, drawn = self.draw(sampler, (2, *shape))
        span, ahead = drawn["span"], torch.arange(steps, device=pool.device)
        weight = discount**ahead * (ahead < span.unsqueeze(-1))  # [updates, members, batch, steps]
        inside = (drawn["index"].view(2, *shape, 1)[0] + ahead) % self.capacity % len(self)
        earned = credit(self.at(inside)) if credit else self.buffer.storage.column(REWARD_COLUMN, inside)
        reward = (weight * earned).sum(-1)
        continues = discount**span * ends.continues[1]
        merged = Transitions(ends.state[0], ends.action[0], ends.next_state[1], reward, continues)
        return Windows(merged, drawn["pick"], weight.sum(-1) / drawn["length"])

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"stored": [column.to("cpu", copy=True) for column in self.stored]}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        super().load_state_dict(state, device)
        self.stored = Stored(*(column.to(device, copy=True) for column in state["stored"]))
