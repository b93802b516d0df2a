"""Tasks small enough that the right answers are known."""

import torch

from lit_qd.collection.rollout import Rollout
from lit_qd.networks.actor import Actor, random_actions
from lit_qd.networks.spaces import ActionSpace, ObservationPart
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.tasks import TaskSettings
from lit_qd.tasks.base import Task


class Corridor(Task):
    """The state is (steps taken, the step at which this episode ends). Every step pays 1."""

    state_size = 2
    observations = (ObservationPart((2,)),)
    actions = ActionSpace(1)

    def __init__(self, limit, endings):
        super().__init__(TaskSettings(name="corridor", episode_length=limit))
        self.endings = torch.tensor(endings, dtype=torch.float32)

    def reset(self, count, where=None):
        return torch.stack([torch.zeros(count), self.endings[torch.arange(count) % len(self.endings)]], dim=1)

    def transition(self, state, action):
        return state + torch.tensor([1.0, 0.0])

    def reward(self, state, action, next_state):
        return torch.ones(state.shape[:-1])

    def terminated(self, next_state):
        return next_state[..., 0] >= next_state[..., 1]


class BlindCorridor(Corridor):
    def observe(self, state):
        return torch.zeros_like(state)


def random_episodes(task, policies, episodes=1):
    actor = Actor(StackedMLP((task.observation_size, task.actions.size)), task.actions.discrete)
    noise = random_actions((task.episode_length, policies, episodes), task.actions, torch.device("cpu"))
    return Rollout(task, actor)(torch.zeros(policies, actor.mlp.parameter_count), episodes, noise)
