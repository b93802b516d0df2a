"""Double DQN (Mnih et al., 2015; van Hasselt et al., 2016)."""

import torch
from torch import Tensor, nn

from lit_qd.learners.off_policy import Batch, OffPolicy
from lit_qd.networks.actor import Actor, by_choice, highest, random_actions
from lit_qd.networks.adam import Adam
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.learners import DqnSettings
from lit_qd.tasks.base import Task

OVERRULE = 1e30
"""Added to a random action's value, so that it wins the argmax."""


class Dqn(OffPolicy):
    """The value of several choices made at once is the sum of a value for each."""

    settings: DqnSettings
    target_weights: Tensor

    def __init__(self, task: Task, members: int, settings: DqnSettings) -> None:
        super().__init__(task, members, settings)
        sizes = (task.observation_size, *settings.hidden, task.actions.size)
        self.actor = Actor(StackedMLP(sizes), task.actions.discrete, self.scaled)
        self.weights = nn.Parameter(self.actor.mlp.initial(members, last_gain=0.1))
        self.register_buffer("target_weights", self.weights.detach().clone())
        self.optimiser = Adam([self.weights], settings.learning_rate)

    def noise(self, progress: float | Tensor) -> Tensor:
        settings, device = self.settings, self.weights.device
        age = torch.as_tensor(progress, device=device).view(-1, 1, 1)
        fallen = (age / settings.epsilon_share).clamp(max=1) if settings.epsilon_share else 1
        epsilon = 1 - fallen * (1 - settings.final_epsilon)
        explores = torch.rand(*self.noise_shape, 1, device=device) < epsilon
        return OVERRULE * explores * random_actions(self.noise_shape, self.actions, device)

    def loss(self, batch: Batch) -> Tensor:
        q = self.actor.mlp
        with torch.no_grad():
            choice = by_choice(highest, q(self.weights, batch.next_observation), self.actions.discrete)
            next_value = (q(self.target_weights, batch.next_observation) * choice).sum(-1)
            target = torch.addcmul(batch.reward, batch.discount, next_value)
        value = (q(self.weights, batch.observation) * batch.action).sum(-1)
        return (value - target).square().mean(-1)

    def update(self, batch: Batch, with_actor: bool) -> Tensor:
        loss = self.loss(batch)
        self.optimiser.step(self.regularised(loss, batch.observation))
        self.target_weights.lerp_(self.weights.detach(), self.settings.tau)
        return loss.detach()
