"""DIAYN (Eysenbach et al., 2019) and SMERL (Kumar et al., 2020): one SAC agent, told which skill to show."""

import math
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lit_qd import distributed
from lit_qd.algorithms.population import Population
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes, usable_steps
from lit_qd.learners.off_policy import Batch
from lit_qd.learners.sac import Sac
from lit_qd.networks.actor import Actor
from lit_qd.networks.adam import Adam
from lit_qd.networks.moments import Standardiser
from lit_qd.networks.stacked import StackedMLP
from lit_qd.settings.config import Config
from lit_qd.settings.learners import SacSettings
from lit_qd.settings.population import DiaynSettings, SmerlSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

UPDATES_PER_DISCRIMINATOR_STEP = 4


class Diayn(Population):
    """Each skill is a member: its one-hot input is folded into the first layer's bias."""

    Settings: ClassVar[Any] = DiaynSettings
    settings: DiaynSettings | SmerlSettings
    learner: Sac

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        assert isinstance(config.learner, SacSettings)
        sac = Sac(self.task, 1, config.learner, extra_inputs=self.members)
        self.use_learner(sac, self._without_skill(sac.explorer), self._without_skill(sac.actor))
        self.scaled = Standardiser(2)
        self.discriminator = StackedMLP((2, *self.settings.discriminator_hidden, self.members))
        self.discriminator_weights = nn.Parameter(self.discriminator.initial(1))
        self.optimiser = Adam([self.discriminator_weights], self.settings.discriminator_learning_rate)

    def _without_skill(self, actor: Actor) -> Actor:
        return replace(actor, mlp=replace(actor.mlp, sizes=(self.task.observation_size, *actor.mlp.sizes[1:])))

    def _per_skill(self, actor: Actor, weights: Tensor) -> Tensor:
        return StackedMLP.join(actor.mlp.with_last_inputs(weights, torch.eye(self.members, device=weights.device)))

    def member_weights(self) -> Tensor:
        return self._per_skill(self.learner.actor, self.learner.policies())

    def propose(self) -> Plan:
        plans = [self.learner.explore(self.progress) for _ in range(self.members)]
        noise = torch.cat([plan.noise for plan in plans if plan.noise is not None], dim=1)
        return Plan(self._per_skill(self.learner.explorer, plans[0].weights), plans[0].episodes, noise)

    def log_skill_chance(self, state: Tensor, skill: Tensor) -> Tensor:
        """log q(skill | position), for any leading axes."""
        position = self.scaled(self.task.position(state)).reshape(1, -1, 2)
        logs = self.discriminator(self.discriminator_weights, position).log_softmax(-1)
        return logs.view(*skill.shape, -1).gather(-1, skill.unsqueeze(-1)).squeeze(-1)

    def reward(self, task_reward: Tensor, skill_reward: Tensor, episode_return: Tensor) -> Tensor:
        return self.settings.skill_reward_scale * skill_reward

    def evaluate(self, played: Episodes) -> Metrics:
        return super().evaluate(played) | {"end_distance": float(torch.pdist(self.evaluation["path"][:, -1]).mean())}

    def update(self, episodes: Episodes, steps: int) -> Metrics:
        replay, sac = self.replay, self.learner
        total, count = self.learner.weights.new_zeros(()), 0
        live = usable_steps(episodes)
        self.scaled.update(self.task.position(episodes.state[:, :, 1:][live]))
        pool = replay.newest(replay.capacity)

        def sample(updates: int) -> Batch:
            nonlocal total, count
            windows = sac.windows(replay, pool, updates)
            steps, skill = windows.transitions, replay.stored.member[windows.pick]
            for part in zip(
                *(each.split(UPDATES_PER_DISCRIMINATOR_STEP) for each in (steps.next_state, skill)), strict=True
            ):
                loss = -self.log_skill_chance(*part).mean()
                self.optimiser.step(loss)
                total, count = total + loss.detach(), count + 1
            with torch.no_grad():
                skill_reward = self.log_skill_chance(steps.next_state, skill) + math.log(self.members)
            reward = self.reward(steps.reward, skill_reward, replay.stored.fitness[windows.pick])
            return sac.batch(steps._replace(reward=reward)).also_seeing(nn.functional.one_hot(skill, self.members))

        metrics = sac.fit(sample, sac.updates_earned(steps))
        return metrics | ({"discriminator_loss": float(total) / count} if count else {})


class Smerl(Diayn):
    """The task's reward, plus DIAYN's in episodes that do nearly as well as the target."""

    Settings = SmerlSettings
    saved: ClassVar = ["best"]
    settings: SmerlSettings
    best = -torch.inf

    def reward(self, task_reward: Tensor, skill_reward: Tensor, episode_return: Tensor) -> Tensor:
        target = self.best if self.settings.target is None else self.settings.target
        good = episode_return >= target - self.settings.margin * abs(target)
        return task_reward + good * super().reward(task_reward, skill_reward, episode_return)

    def update(self, episodes: Episodes, steps: int) -> Metrics:
        self.best = max(self.best, float(distributed.gather(episodes.fitness).nan_to_num(-torch.inf).max()))
        return super().update(episodes, steps)
