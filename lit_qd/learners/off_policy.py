"""What TD3, DQN and SAC share: minibatches from replay, and a block of updates an iteration."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.accelerate import Graphed
from lit_qd.collection.collector import Plan
from lit_qd.collection.episode_replay import EpisodeReplay, Windows
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Transitions
from lit_qd.learners.base import Bonus, Learner
from lit_qd.learners.sharing import OwnMembers
from lit_qd.networks.actor import random_actions
from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.learners import OffPolicySettings
from lit_qd.tasks.base import Task

RESTART_WAIT = 100
"""The updates that a restarted actor sits out."""
ROWS_AT_ONCE = 2**16
"""Many minibatches are drawn together, since a draw costs as much as a small update."""
FLOATS_AT_ONCE = 2**21
"""Of their observations, on a CPU. A larger block falls out of the cache, and its memory is paged in anew each time."""


class Batch(NamedTuple):
    """`[members, rows, ...]`, or a block of them, `[updates, members, rows, ...]`. Observations are scaled."""

    observation: Tensor
    action: Tensor
    reward: Tensor
    next_observation: Tensor
    discount: Tensor  # of the value that follows; 0 at a true ending

    def also_seeing(self, inputs: Tensor) -> Batch:
        """With further inputs after each observation, the same before and after its step."""
        now, later = (torch.cat([each, inputs], dim=-1) for each in (self.observation, self.next_observation))
        return self._replace(observation=now, next_observation=later)


class OffPolicy(Learner):
    settings: OffPolicySettings
    waiting: Tensor  # [members]

    def __init__(
        self, task: Task, members: int, settings: OffPolicySettings, scaled: ObservationScaler | None = None
    ) -> None:
        super().__init__(task, members, settings, scaled)
        self.graphed_update = Graphed(self.update, collective=True)
        self.own_members: OwnMembers | None = None
        self.register_buffer("waiting", torch.zeros(members))

    def start_again(self, who: Tensor, fresh: Learner) -> None:
        super().start_again(who, fresh)
        self.waiting.masked_fill_(who, RESTART_WAIT)

    def following(self) -> Tensor:
        """`[members]`, once an actor's update: who follows its critic. A new critic would only undo an actor."""
        return self.waiting.sub_(1).clamp_(min=0) == 0

    @property
    def shares_members(self) -> bool:
        """Whether ranks take some members each. Otherwise each takes part of every minibatch."""
        return 1 < distributed.world_size() <= self.members and self.regulariser is None

    @property
    def rows(self) -> int:
        return self.settings.batch_size if self.shares_members else super().rows

    def noise(self, progress: float | Tensor) -> Tensor:
        """`[time, members, episodes, actions]`, for `explorer`."""
        raise NotImplementedError

    def update(self, batch: Batch, with_actor: bool) -> Tensor:
        """One step. Gives the value loss, `[members]`."""
        raise NotImplementedError

    def actor_is_due(self) -> bool:
        return True

    def explore(self, progress: float | Tensor) -> Plan:
        if self.steps < self.settings.random_steps:
            noise = random_actions(self.noise_shape, self.actions, self.weights.device)
            return Plan(torch.zeros_like(self.weights), self.episodes, noise)
        return Plan(self.weights, self.episodes, self.noise(progress))

    def learn(self, episodes: Episodes, replay: EpisodeReplay, bonus: Bonus | None, steps: float) -> dict[str, float]:
        pool = replay.newest(replay.capacity) if bonus is None else bonus.pool
        spread = self.bonus_unit(replay.stored.fitness[pool])
        # A bonus is paid step by step. Paid whole in a few steps, it would make an early fall the best.
        length = replay.stored.length[pool]
        usual = length.float().mean()

        def sample(updates: int) -> Batch:
            windows = self.windows(replay, pool, updates)
            reward = windows.transitions.reward
            if bonus is not None:
                value = bonus.value.expand(updates, -1, -1).gather(2, windows.pick)
                if bonus.by_step:
                    value = value + bonus.by_step(windows.transitions)
                share = windows.share * (length[windows.pick] / usual).clamp(max=1)
                reward = torch.lerp(reward, spread * value * share, bonus.weight.unsqueeze(1))
            return self.batch(windows.transitions._replace(reward=reward))

        return self.fit(sample, self.updates_earned(steps))

    def updates_earned(self, steps: float) -> int:
        """Counts `steps` more real steps, and gives the updates that they pay for."""
        before, self.steps = self.steps, self.steps + steps
        paid, owed = (max(0, count - self.settings.random_steps) for count in (before, self.steps))
        return int(owed * self.settings.updates_per_step) - int(paid * self.settings.updates_per_step)

    def windows(self, replay: EpisodeReplay, pool: Tensor, updates: int) -> Windows:
        settings = self.settings
        shape = (updates, self.members, self.rows)
        own_share = settings.own_share if self.members > 1 else 0.0  # one agent may play as several skills
        return replay.windows(pool, shape, settings.target_steps, settings.discount, own_share, self.credit)

    def batch(self, steps: Transitions) -> Batch:
        """`steps.continues` must already hold the discount."""
        reward = self.settings.reward_scale * steps.reward
        return Batch(self.inputs(steps.state), steps.action, reward, self.inputs(steps.next_state), steps.continues)

    def fit(self, sample: Callable[[int], Batch], updates: int) -> dict[str, float]:
        """Takes `updates` steps; `sample` gives a block of so many minibatches."""
        if self.shares_members and not (self.own_members and self.own_members.is_of(self)):
            self.own_members = OwnMembers(self)
        own = self.own_members if self.shares_members else None
        update, members = (own.learner.graphed_update, own.rows) if own else (self.graphed_update, slice(None))
        rows = min(ROWS_AT_ONCE, FLOATS_AT_ONCE // len(self.scaled.mean)) if self.weights.is_cpu else ROWS_AT_ONCE
        block = max(1, rows // (self.members * self.settings.batch_size))
        # A sum, since each small tensor that a list kept would pin a hole among the large ones in the heap.
        loss = self.weights.new_zeros(())
        for done in range(0, updates, block):
            minibatches = sample(min(block, updates - done))
            for fields in zip(*(field[:, members].contiguous() for field in minibatches), strict=True):
                self.updates += self.members
                loss += update(Batch(*fields), self.actor_is_due()).mean()
        if own:
            own.exchange()
        return {"value_loss": float(loss) / updates} if updates else {}


def twin_values(critic: StackedMLP, weights: Tensor, observation: Tensor, action: Tensor) -> Tensor:
    """`weights` is `[members, twins, parameters]`. Gives `[members, twins, rows]`."""
    members, twins = weights.shape[:2]
    pair = torch.cat([observation, action], dim=-1).unsqueeze(1).expand(-1, twins, -1, -1)
    return critic(weights.flatten(0, 1), pair.flatten(0, 1)).view(members, twins, -1)


def twin_errors(critic: StackedMLP, weights: Tensor, batch: Batch, target: Tensor) -> Tensor:
    """Both twins' mean squared errors from `target`, `[members, rows]`, summed: `[members]`."""
    values = twin_values(critic, weights, batch.observation, batch.action)
    return (values - target.unsqueeze(1)).square().mean(-1).sum(-1)
