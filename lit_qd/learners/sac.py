"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018)."""

import math

import torch
from torch import Tensor, nn

from lit_qd.collection.collector import Plan
from lit_qd.learners.off_policy import Batch, OffPolicy, twin_errors, twin_values
from lit_qd.learners.td3 import GAIN
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.learners import SacSettings
from lit_qd.tasks.base import Task


def mean_and_log_std(output: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_std = output.chunk(2, dim=-1)
    return mean, log_std.clamp(-10, 2)


class SquashedGaussian(Actor):
    def head(self, output: Tensor, noise: Tensor | None = None) -> Tensor:
        mean, log_std = mean_and_log_std(output)
        return (mean if noise is None else mean + log_std.exp() * noise).tanh()


class Sac(OffPolicy):
    settings: SacSettings
    target_critics: Tensor

    def __init__(self, task: Task, members: int, settings: SacSettings, extra_inputs: int = 0) -> None:
        super().__init__(task, members, settings)
        observation, action = task.observation_size + extra_inputs, task.actions.size
        self.actor = Actor(StackedMLP((observation, *settings.hidden, action)), scaled=self.scaled)
        self.gaussian = SquashedGaussian(StackedMLP((observation, *settings.hidden, 2 * action)), scaled=self.scaled)
        self.critic = StackedMLP((observation + action, *settings.hidden, 1))
        self.weights = nn.Parameter(self.gaussian.mlp.initial(members, GAIN))
        self.log_alpha = nn.Parameter(torch.full((members, 1), math.log(settings.initial_alpha)))
        self.critics = nn.Parameter(self.critic.initial(2 * members, GAIN).view(members, 2, -1))
        self.register_buffer("target_critics", self.critics.detach().clone())
        self.optimiser = Adam([self.weights, self.log_alpha], settings.learning_rate)
        self.critic_optimiser = Adam([self.critics], settings.learning_rate)

    @property
    def explorer(self) -> Actor:
        return self.gaussian

    def policies(self) -> Tensor:
        *hidden, (weight, bias) = self.gaussian.mlp.layers(self.weights.detach())
        return StackedMLP.join([*hidden, (weight[..., : self.actions.size], bias[..., : self.actions.size])])

    def explore(self, progress: float | Tensor) -> Plan:
        plan = super().explore(progress)
        if self.steps < self.settings.random_steps and plan.noise is not None:
            return plan._replace(noise=plan.noise.atanh())  # so that the squashed actions are uniform
        return plan

    def noise(self, progress: float | Tensor) -> Tensor:
        return torch.randn(*self.noise_shape, self.actions.size, device=self.weights.device)

    def act(self, observation: Tensor, weights: Tensor | None = None) -> Tensor:
        return self.gaussian.smooth(self.weights if weights is None else weights, observation)

    def draw(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """A reparameterised action, and its log density `[members, rows]`."""
        mean, log_std = mean_and_log_std(self.gaussian.mlp(self.weights, observation))
        noise = torch.randn_like(mean)
        raw = mean + log_std.exp() * noise
        squash = 2 * (math.log(2) - raw - nn.functional.softplus(-2 * raw))
        return raw.tanh(), -(0.5 * noise.square() + log_std + 0.5 * math.log(2 * math.pi) + squash).sum(-1)

    def critic_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            next_action, log_density = self.draw(batch.next_observation)
            next_value = twin_values(self.critic, self.target_critics, batch.next_observation, next_action).amin(1)
            target = batch.reward + batch.discount * (next_value - self.log_alpha.exp() * log_density)
        return twin_errors(self.critic, self.critics, batch, target)

    def actor_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The actor's and the temperature's, `[members]` each. The entropy aimed at is -1 an action axis."""
        action, log_density = self.draw(batch.observation)
        value = twin_values(self.critic, self.critics.detach(), batch.observation, action).amin(1)
        actor = self.log_alpha.detach().exp() * log_density - value
        temperature = -self.log_alpha * (log_density.detach() - self.actions.size)
        return actor.mean(-1), temperature.mean(-1)

    def update(self, batch: Batch, with_actor: bool) -> Tensor:
        loss = self.critic_loss(batch)
        self.critic_optimiser.step(loss.sum())
        actor, temperature = self.actor_losses(batch)
        self.optimiser.step(self.regularised(actor * self.following(), batch.observation) + temperature.sum())
        self.target_critics.lerp_(self.critics.detach(), self.settings.tau)
        return loss.detach()
