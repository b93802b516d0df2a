"""TD3 (Fujimoto et al., 2018)."""

import torch
from torch import Tensor, nn

from lit_qd.learners.off_policy import Batch, OffPolicy, twin_errors, twin_values
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.learners import Td3Settings
from lit_qd.tasks.base import Task

GAIN = 3**-0.5
"""PyTorch's own initial scale, with which TD3's published scores were made."""


class Td3(OffPolicy):
    settings: Td3Settings
    target_weights: Tensor
    target_critics: Tensor

    def __init__(self, task: Task, members: int, settings: Td3Settings, actor: Actor | None = None) -> None:
        """With `actor`, its policies are that one's genotypes, and all its networks see what that one sees."""
        super().__init__(task, members, settings, actor.scaled if actor else None)
        observation, action = actor.mlp.sizes[0] if actor else task.observation_size, task.actions.size
        self.actor = actor or Actor(StackedMLP((observation, *settings.hidden, action)), scaled=self.scaled)
        self.critic = StackedMLP((observation + action, *settings.hidden, 1), layer_norm=settings.layer_norm)
        self.weights = nn.Parameter(self.actor.mlp.initial(members, GAIN))
        self.critics = nn.Parameter(self.critic.initial(2 * members, GAIN).view(members, 2, -1))
        self.register_buffer("target_weights", self.weights.detach().clone())
        self.register_buffer("target_critics", self.critics.detach().clone())
        self.optimiser = Adam([self.weights], settings.learning_rate)
        self.critic_optimiser = Adam([self.critics], settings.learning_rate)

    def noise(self, progress: float | Tensor) -> Tensor:
        settings, (time, *rest) = self.settings, self.noise_shape
        noise = settings.noise * torch.randn(time, *rest, self.actions.size, device=self.weights.device)
        held = torch.randn_like(noise[:: settings.hold_steps]).repeat_interleave(settings.hold_steps, dim=0)
        age = torch.as_tensor(progress, device=noise.device).view(-1, 1, 1)
        return noise + (settings.held_noise + settings.early_noise * (1 - 10 * age).clamp(min=0)) * held[:time]

    def value(self, observation: Tensor, action: Tensor) -> Tensor:
        """The first critic, frozen: `[members, rows]`."""
        return twin_values(self.critic, self.critics.detach()[:, :1], observation, action)[:, 0]

    def action_slope(self, observation: Tensor, action: Tensor) -> Tensor:
        """The gradient of `value` in the action."""
        layers = self.critic.layers(self.critics.detach()[:, 0])
        return self.critic.input_slope(layers, torch.cat([observation, action], dim=-1))[..., -action.shape[-1] :]

    def critic_loss(self, batch: Batch) -> Tensor:
        settings = self.settings
        with torch.no_grad():
            noise = settings.policy_noise * torch.randn_like(batch.action)
            output = self.actor.mlp(self.target_weights, batch.next_observation)
            next_action = self.actor.head(output, noise.clamp(-settings.noise_clip, settings.noise_clip))
            next_value = twin_values(self.critic, self.target_critics, batch.next_observation, next_action).amin(1)
            target = batch.reward + batch.discount * next_value
        return twin_errors(self.critic, self.critics, batch, target)

    def actor_loss(self, batch: Batch) -> Tensor:
        output = self.actor.mlp(self.weights, batch.observation)
        loss = -self.value(batch.observation, self.actor.head(output)).mean(-1)
        if self.settings.output_limit:
            loss = loss + (output.abs() - self.settings.output_limit).relu().square().mean((1, 2))
        if self.settings.saturation_cost:
            return loss + self.settings.saturation_cost * output.square().mean((1, 2))
        return loss

    def actor_is_due(self) -> bool:
        return self.updates // self.members % self.settings.policy_delay == 0

    def update(self, batch: Batch, with_actor: bool) -> Tensor:
        loss = self.critic_loss(batch)
        self.critic_optimiser.step(loss.sum())
        if with_actor:
            self.optimiser.step(self.regularised(self.actor_loss(batch) * self.following(), batch.observation))
            self.target_weights.lerp_(self.weights.detach(), self.settings.tau)
            self.target_critics.lerp_(self.critics.detach(), self.settings.tau)
        return loss.detach()
