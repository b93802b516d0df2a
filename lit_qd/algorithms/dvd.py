"""DvD (Parker-Holder et al., 2020): the determinant of a kernel over members' actions on shared states."""

import math
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.independent import Independent
from lit_qd.collection.episodes import Episodes
from lit_qd.diversity.matrix import log_det, rbf_kernel
from lit_qd.settings.config import Config
from lit_qd.settings.population import DvdSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

RECENT_STEPS = 20_000
OUTCOMES = 50
"""The bandit remembers about so many."""


def kernel_determinant(actions: Tensor) -> Tensor:
    """Of members' actions on the same states, `[members, states, actions]`: near 0 if two act alike, at most 1."""
    embedding = actions.flatten(1).double().nan_to_num(0)
    embedding = (embedding - embedding.mean(0)) / (embedding.var(0) + 1e-8).sqrt()
    kernel = rbf_kernel(embedding, embedding, math.sqrt(embedding.shape[1] / 2))
    return log_det(0.99 * kernel + 0.01 * torch.eye(len(kernel), device=kernel.device)).exp().float()


class Dvd(Independent):
    Settings = DvdSettings
    saved: ClassVar = ["record", "arm", "last_return"]
    settings: DvdSettings
    weight: Tensor  # [members]: lambda
    probe: Tensor  # [states, observation_size]: what the members are compared on, scaled

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        self.record = [[1.0, 1.0] for _ in self.settings.weights]
        """For each lambda, its Beta posterior's successes and failures."""
        self.arm: int | None = None
        self.last_return = 0.0
        self.register_buffer("weight", torch.zeros(self.members), persistent=False)
        self.register_buffer("probe", torch.zeros(self.settings.states, self.task.observation_size), persistent=False)
        self.learner.regulariser = self.loss

    def actions(self) -> Tensor:
        return self.learner.act(self.probe.expand(self.members, -1, -1))

    def determinant(self) -> Tensor:
        return kernel_determinant(self.actions())

    def loss(self, loss: Tensor, observation: Tensor) -> Tensor:
        actions = self.actions()
        # Each member's lambda scales only the determinant's gradient in its own actions.
        weighted = torch.lerp(actions.detach(), actions, self.weight.view(-1, 1, 1))
        return ((1 - self.weight) * loss).sum() - kernel_determinant(weighted)

    def diversify(self, episodes: Episodes) -> tuple[None, Metrics]:
        mean_return = float(distributed.mean(episodes.fitness[episodes.fitness.isfinite()].mean()))
        if self.arm is not None:
            self.record = [[1 + (count - 1) * (1 - 1 / OUTCOMES) for count in own] for own in self.record]
            self.record[self.arm][0 if mean_return > self.last_return else 1] += 1
        random = np.random.default_rng(self.shared_random.initial_seed())
        self.arm, self.last_return = int(random.beta(*np.transpose(self.record)).argmax()), mean_return

        self.weight.copy_(self.schedule(self.settings.weights[self.arm]))
        self.probe.copy_(self.learner.inputs(self.replay.sample(self.settings.states, newest=RECENT_STEPS).state))
        return None, {"dvd_weight": float(self.weight.mean()), "dvd_determinant": float(self.determinant().detach())}
