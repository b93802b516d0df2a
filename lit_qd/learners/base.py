"""What a diversity method needs from a learner, and the two ways in which it can steer one."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.collection.collector import Plan
from lit_qd.collection.episode_replay import Credit, EpisodeReplay
from lit_qd.collection.episodes import Episodes
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.stateful import Stateful
from lit_qd.settings.learners import LearnerSettings
from lit_qd.tasks.base import Task


class Bonus(NamedTuple):
    """A reward for whole episodes: member m maximises (1 - weight[m]) return + weight[m] value[m]."""

    pool: Tensor  # [episodes]: indices into the replay's episodes. The learner trains on these alone.
    value: Tensor  # [members, episodes], of about unit spread; the learner scales it to the returns'
    weight: Tensor  # [members]
    by_step: Credit | None = None
    """Steps `[updates, members, ...]` -> a further value, as the mean of these over an episode. Only off policy."""


Regulariser = Callable[[Tensor, Tensor], Tensor]
"""The actors' losses `[members]` and a minibatch's scaled observations `[members, rows, size]` -> the loss to descend.

It is replayed from a CUDA graph, so the tensors that it reads must change only in place."""


class Learner(Stateful):
    """Every parameter and buffer with two axes or more has the member first."""

    saved: ClassVar = ["updates", "steps"]
    on_policy = False
    actor: Actor
    """How the rows of `policies()` act."""
    weights: nn.Parameter
    """`[members, parameters]`: all that makes up each member's way of acting."""
    target_weights: Tensor | None
    """Their slowly moving copy, for a learner that keeps one."""
    optimiser: Adam
    """The one that trains `weights`, its first parameter."""

    def __init__(
        self, task: Task, members: int, settings: LearnerSettings, scaled: ObservationScaler | None = None
    ) -> None:
        super().__init__()
        self.scaled = scaled or ObservationScaler(task.observations)
        """It changes nothing until its owner updates it."""
        self.members, self.settings = members, settings
        self.observe, self.actions, self.episode_length = task.observe, task.actions, task.episode_length
        self.register_buffer("target_weights", None)
        self.regulariser: Regulariser | None = None
        self.credit: Credit | None = None
        self.plays_own_members = False
        """Whether each rank plays some of the members. Otherwise each plays some of every member's episodes."""
        self.updates = 0
        """Minibatch steps, summed over members."""
        self.steps = 0.0
        """Real steps for each member."""

    @property
    def explorer(self) -> Actor:
        """How the weights of `explore()` act."""
        return self.actor

    @property
    def episodes(self) -> int:
        """That this rank plays an iteration for each member that it plays."""
        return self.settings.episodes if self.plays_own_members else distributed.each(self.settings.episodes)

    @property
    def rows(self) -> int:
        """This rank's, in a member's minibatch."""
        return distributed.each(self.settings.batch_size)

    def policies(self) -> Tensor:
        """Each member's policy without exploration, as a genotype of `actor`."""
        return self.weights.detach()

    def explore(self, progress: float | Tensor) -> Plan:
        """The next episodes to play; `progress` is the share of the horizon used, or each member's since it began."""
        raise NotImplementedError

    def learn(self, episodes: Episodes, replay: EpisodeReplay, bonus: Bonus | None, steps: float) -> dict[str, float]:
        """Updates on the new `episodes`, which `replay` already holds. `steps`: all ranks', for each member."""
        raise NotImplementedError

    def act(self, observation: Tensor, weights: Tensor | None = None) -> Tensor:
        """Differentiable actions, or action probabilities, from scaled observations: `[members, rows, actions]`."""
        return self.actor.smooth(self.weights if weights is None else weights, observation)

    def inputs(self, state: Tensor) -> Tensor:
        """What the networks see of a state."""
        return self.scaled(self.observe(state))

    def divergence(self, observation: Tensor, other: Tensor) -> Tensor:
        """`[members]`: how far each member acts from the same row of the weights `other`."""
        own, theirs = self.act(observation), self.act(observation, other)
        if self.actions.discrete:
            return (own * ((own + 1e-8).log() - (theirs + 1e-8).log())).sum(-1).mean(-1)
        return 0.5 * (own - theirs).square().sum(-1).mean(-1)

    @torch.no_grad()
    def adopt(self, weights: Tensor) -> None:
        """Puts other actors in the members' places."""
        kept = (weights == self.weights).all(1, keepdim=True)
        self.optimiser.get_buffer("mean0").mul_(kept)
        if self.target_weights is not None:
            self.target_weights.copy_(torch.where(kept, self.target_weights, weights))
        self.weights.copy_(weights)

    def by_member(self) -> dict[str, Tensor]:
        tensors = dict(self.named_parameters()) | dict(self.named_buffers())
        return {name: tensor.detach() for name, tensor in tensors.items() if tensor.ndim > 1}

    def start_again(self, who: Tensor, fresh: Learner) -> None:
        """`[members]`. Their critics go too, or they would lead the actors back to where they were."""
        own = self.by_member()
        for name, tensor in fresh.by_member().items():
            if ".square" not in name:  # Adam's steps would be several times too long, as it counts them for all
                own[name][who] = tensor[who]

    @staticmethod
    def bonus_unit(returns: Tensor) -> Tensor:
        """What a bonus of 1 is worth: the returns' spread, or 1 while a sparse task has paid nothing."""
        spread = returns.std(correction=0)
        return torch.where(spread > 0, spread, 1.0)

    def anneal(self, progress: float) -> None:
        for module in self.children():
            if isinstance(module, Adam):
                module.scale_rate(1 - progress * (1 - self.settings.final_rate_share))

    def regularised(self, loss: Tensor, observation: Tensor) -> Tensor:
        return loss.sum() if self.regulariser is None else self.regulariser(loss, observation)

    @property
    def noise_shape(self) -> tuple[int, int, int]:
        return self.episode_length, self.members, self.episodes
