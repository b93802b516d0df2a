"""PPO with a clipped objective (Schulman et al., 2017)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchrl.objectives.value.functional import generalized_advantage_estimate, vec_generalized_advantage_estimate

from lit_qd.accelerate import Graphed
from lit_qd.collection.collector import Plan
from lit_qd.collection.episode_replay import Credit, EpisodeReplay
from lit_qd.collection.episodes import Episodes, at_steps, done_steps, usable_steps
from lit_qd.collection.replay import Transitions
from lit_qd.learners.base import Bonus, Learner
from lit_qd.learners.ranking import favouring_the_best, ranked_returns
from lit_qd.networks.actor import Actor, by_choice
from lit_qd.networks.adam import Adam
from lit_qd.networks.moments import RunningMoments, standardised
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.learners import PpoSettings
from lit_qd.tasks.base import Task

COMPARED = 4
"""A rank's episodes are judged against each other, so it takes this many however many ranks there are."""


class Steps(NamedTuple):
    """`[members, rows, size]`; the last four have size 1."""

    observation: Tensor  # scaled
    action: Tensor  # as drawn, before the task clipped it
    log_probability: Tensor
    advantage: Tensor
    target: Tensor  # the value network's, standardised
    clock: Tensor  # from -1 at an episode's start to 1 at its time limit


class Ppo(Learner):
    """A member's row of `weights` is its network, followed by its log standard deviations.

    Its critic sees the time, and values what is left of the episode. Bootstrapping past the time limit would have it
    learn, from a few short episodes, a future far longer than they are, and that error would drown the advantages.
    """

    on_policy = True
    settings: PpoSettings

    def __init__(self, task: Task, members: int, settings: PpoSettings) -> None:
        super().__init__(task, members, settings)
        size, actions = task.observation_size, task.actions
        self.actor = Actor(StackedMLP((size, *settings.hidden, actions.size), "tanh"), actions.discrete, self.scaled)
        self.critic = StackedMLP((size + 1, *settings.hidden, 1), "tanh")
        log_std = torch.full((members, 0 if actions.discrete else actions.size), settings.initial_log_std)
        self.weights = nn.Parameter(torch.cat([self.actor.mlp.initial(members, last_gain=0.01), log_std], dim=1))
        self.critics = nn.Parameter(self.critic.initial(members, last_gain=0.01))
        trained = [self.weights] if settings.rank_temperature else [self.weights, self.critics]
        self.optimiser = Adam(trained, settings.learning_rate, settings.max_grad_norm)
        self.returns = RunningMoments(1)
        self._graphed_update = Graphed(self.update, collective=True)
        self._noise = torch.empty(0)

    @property
    def episodes(self) -> int:
        return max(super().episodes, min(self.settings.episodes, COMPARED))

    def split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The networks, and the log standard deviations `[members, 1, actions]`."""
        count = self.actor.mlp.parameter_count
        network, log_std = weights.split_with_sizes([count, weights.shape[1] - count], dim=1)
        return network, log_std.unsqueeze(1)

    def policies(self) -> Tensor:
        return self.split(self.weights.detach())[0]

    def act(self, observation: Tensor, weights: Tensor | None = None) -> Tensor:
        return super().act(observation, self.split(self.weights if weights is None else weights)[0])

    def divergence(self, observation: Tensor, other: Tensor) -> Tensor:
        if self.actions.discrete:
            return super().divergence(observation, other)
        log_ratio = self.split(self.weights)[1] - (log_std := self.split(other)[1])
        gap = (self.act(observation) - self.act(observation, other)) / log_std.exp()
        return (0.5 * ((2 * log_ratio).exp() + gap.square() - 1) - log_ratio).sum(-1).mean(-1)

    def explore(self, progress: float | Tensor) -> Plan:
        noise = torch.empty(*self.noise_shape, self.actions.size, device=self.weights.device)
        if self.actions.discrete:
            self._noise = -noise.exponential_().log()  # Gumbel noise: the argmax then samples the softmax
        else:
            self._noise = noise.normal_() * self.split(self.weights.detach())[1].exp()
        return Plan(self.policies(), self.episodes, self._noise)

    def log_probability(self, observation: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """Of scaled observations: `[members, rows, 1]`, and the mean entropy `[members]`."""
        network, log_std = self.split(self.weights)
        output = self.actor.mlp(network, observation)
        if self.actions.discrete:
            logs = by_choice(torch.log_softmax, output, self.actions.discrete)
            return (logs * action).sum(-1, keepdim=True), -(logs.exp() * logs).sum(-1).mean(-1)
        constant = 0.5 * math.log(2 * math.pi)
        density = -0.5 * ((action - self.actor.head(output)) / log_std.exp()).square() - (log_std + constant)
        return density.sum(-1, keepdim=True), (log_std + (constant + 0.5)).sum((1, 2))

    def value(self, observation: Tensor, clock: Tensor) -> Tensor:
        """Standardised: `[members, rows, 1]`."""
        return self.critic(self.critics, torch.cat([observation, clock], dim=-1))

    def losses(self, steps: Steps) -> tuple[Tensor, Tensor, Tensor]:
        """The clipped objective's loss, the value loss and the entropy, `[members]` each."""
        observation, clip = steps.observation, self.settings.clip
        log_probability, entropy = self.log_probability(observation, steps.action)
        ratio = (log_probability - steps.log_probability).exp()
        gain = torch.minimum(ratio * steps.advantage, ratio.clamp(1 - clip, 1 + clip) * steps.advantage)
        if self.settings.rank_temperature:
            value_loss = torch.zeros_like(entropy)
        else:
            value_loss = (self.value(observation, steps.clock) - steps.target).square().mean((1, 2))
        return -gain.mean((1, 2)), value_loss, entropy

    def update(self, steps: Steps) -> Tensor:
        settings = self.settings
        actor_loss, value_loss, entropy = self.losses(steps)
        if settings.entropy_weight:
            actor_loss = actor_loss - settings.entropy_weight * entropy
        self.optimiser.step(self.regularised(actor_loss, steps.observation) + settings.value_weight * value_loss.sum())
        self.weights.detach()[:, self.actor.mlp.parameter_count :].clamp_(min=settings.min_log_std)
        return value_loss.detach()

    def learn(self, episodes: Episodes, replay: EpisodeReplay, bonus: Bonus | None, steps: float) -> dict[str, float]:
        settings, device = self.settings, self.weights.device
        live = usable_steps(episodes)
        if self.credit:
            episodes = _credited(episodes, live, self.credit)
        data = self.experience(episodes, live, bonus)

        # Members have unequal numbers of steps but take equally many updates: a short one's order wraps round.
        live, loss = live.flatten(1), self.weights.new_zeros(())
        minibatches = max(1, round(steps / settings.batch_size))
        slots = torch.arange(minibatches * self.rows, device=device) % live.sum(1, keepdim=True).clamp(min=1)
        for _ in range(settings.epochs):
            rows = (torch.rand(live.shape, device=device) + ~live).argsort(1).gather(1, slots)
            for fields in zip(*(at_steps(field, rows).chunk(minibatches, 1) for field in data), strict=True):
                loss += self._graphed_update(Steps(*fields)).mean()
        self.updates += self.members * settings.epochs * minibatches
        self.steps += steps
        return {} if settings.rank_temperature else {"value_loss": float(loss) / (settings.epochs * minibatches)}

    @torch.no_grad()
    def experience(self, episodes: Episodes, live: Tensor, bonus: Bonus | None) -> Steps:
        """Every step of the batch, live or not, `[members, episodes * time, ...]`."""
        settings, time, finite = self.settings, live.shape[2], live[..., 0]
        observation = self.inputs(episodes.state).nan_to_num(0, 0, 0)  # [members, episodes, time + 1, size]
        clock = 2 * torch.arange(time + 1, device=live.device).unsqueeze(1) / self.episode_length - 1
        clock = clock.expand(*observation.shape[:3], 1)
        if settings.rank_temperature:
            scores = _with_bonus(
                ranked_returns(episodes.reward, settings.discount, finite).unsqueeze(-1), bonus, finite
            )
            advantage = favouring_the_best(scores[..., 0], settings.rank_temperature, finite).repeat_interleave(time, 1)
            target = torch.zeros_like(advantage)
        else:
            advantage, target = self.estimated(episodes, observation, clock, live)
            advantage = _with_bonus(advantage.view(live.shape), bonus, finite).flatten(1)

        observation, action = observation[:, :, :-1].flatten(1, 2), episodes.action.nan_to_num(0).flatten(1, 2)
        if not self.actions.discrete:
            action = self.act(observation) + self._noise[:time].permute(1, 2, 0, 3).flatten(1, 2)
        log_probability = self.log_probability(observation, action)[0]
        return Steps(
            observation,
            action,
            log_probability,
            advantage.unsqueeze(-1),
            target.unsqueeze(-1),
            clock[:, :, :-1].flatten(1, 2),
        )

    def estimated(self, episodes: Episodes, observation: Tensor, clock: Tensor, live: Tensor) -> tuple[Tensor, Tensor]:
        """GAE's advantages and value targets, both standardised: `[members, episodes * time]`."""
        value = self.value(observation.flatten(1, 2), clock.flatten(1, 2)).view(clock.shape)
        value = value * self.returns.std + self.returns.mean
        done = done_steps(episodes).unsqueeze(-1)
        # The vectorised one builds a filter over the steps that count, and fails if only the first does.
        fades_at_once = self.settings.discount * self.settings.gae_lambda < 1e-6
        advantage, target = (generalized_advantage_estimate if fades_at_once else vec_generalized_advantage_estimate)(
            self.settings.discount,
            self.settings.gae_lambda,
            value[:, :, :-1],
            value[:, :, 1:],
            torch.where(live, episodes.reward, 0.0).unsqueeze(-1),
            done=done,
            terminated=done,
        )
        self.returns.update(target[live])
        # What all episodes have at one time is the critic's error, and no action's doing.
        advantage, count = advantage[..., 0].where(live, 0.0), live.sum(1, keepdim=True)
        advantage = advantage - (count > 2) * advantage.sum(1, keepdim=True) / count.clamp(min=1)
        # So is all of it where nothing was paid. Standardised, it would lead a member to stand still.
        advantage = advantage * (episodes.reward.where(live, 0.0) != 0).flatten(1).any(1).view(-1, 1, 1)
        return standardised(advantage.flatten(1), live.flatten(1)), self.returns(target).flatten(1)


def _credited(episodes: Episodes, live: Tensor, credit: Credit) -> Episodes:
    """Each step is paid what it earned, and the last also the rest, so that no return changes."""
    steps = Transitions(episodes.state[:, :, :-1], episodes.action, episodes.state[:, :, 1:], episodes.reward, live)
    earned, episodes = credit(steps).where(live, 0.0), episodes.clone(recurse=False)
    episodes.reward = earned + (live & done_steps(episodes)) * (episodes.fitness - earned.sum(-1)).unsqueeze(-1)
    return episodes


def _with_bonus(advantage: Tensor, bonus: Bonus | None, finite: Tensor) -> Tensor:
    """`advantage` is `[members, episodes, time]`. The bonus's pool is this batch's finite episodes, in order."""
    if bonus is None:
        return advantage
    own = advantage.new_zeros(finite.shape)
    own[finite] = bonus.value.gather(0, finite.nonzero()[:, :1].T)[0]
    return torch.lerp(advantage, standardised(own, finite).unsqueeze(-1), bonus.weight.view(-1, 1, 1))
