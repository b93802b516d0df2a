"""The control: members that share a replay buffer and nothing else. With one member, the plain learner."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.population import Population
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.learners import make_learner
from lit_qd.learners.base import Bonus
from lit_qd.population.memory import MeanStepMemory
from lit_qd.population.restarts import Restarts
from lit_qd.population.schedule import Schedule
from lit_qd.population.standing import Standing
from lit_qd.settings.config import Config
from lit_qd.settings.population import IndependentSettings, MemberSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics


class Independent(Population):
    """A diversity method is this class with a `diversify` step, which sets a bonus, a regulariser, or both."""

    Settings: ClassVar[Any] = IndependentSettings
    settings: MemberSettings
    embeds_episodes: ClassVar[bool] = False
    """Whether the method keeps a novelty memory in an embedding of its own."""

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        assert config.learner is not None
        settings, learner = self.settings, make_learner(self.task, self.members, config.learner)
        self.use_learner(learner, learner.explorer, learner.actor)
        self.standing, self.schedule = Standing(settings.near_best), Schedule(settings)
        self.restarts = Restarts(learner.weights, settings) if settings.restart_period else None
        remembers = settings.memory_weight and not self.embeds_episodes
        self.novelty = MeanStepMemory(self.task, settings) if remembers else None

    def diversify(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        """Runs between collecting and updating. `self.schedule(weight)` gives each member's weight on diversity."""
        return None, {}

    def pool(self) -> Tensor:
        """The stored episodes that the learner can train on now."""
        return self.replay.newest(self.replay.fresh if self.learner.on_policy else self.replay.capacity)

    def propose(self) -> Plan:
        if self.restarts is not None and (iteration := self.counters.iteration):
            weights, paths = self.learner.weights.detach(), self.evaluation["path"]
            if self.config.init and iteration == 1:  # by now they are in the scale of this task's observations
                self.restarts.first.copy_(weights)
            taken = self.restarts.next_weights(weights, paths, iteration, self.progress, self.shared_random)
            if taken is not None:
                self.learner.adopt(taken)
        return self.learner.explore(self.progress)

    def update(self, episodes: Episodes, steps: int) -> Metrics:
        with self.timed("diversity"):
            good, restarts = self.standing.update(episodes.fitness), self.restarts
            if restarts is not None:
                restarts.record(good)
            self.schedule.update(self.counters.iteration, self.progress, good, restarts.beta_share if restarts else 1.0)
            bonus, metrics = self.diversify(episodes)
            if self.novelty is not None:
                bonus = self._with_novelty(self.novelty, episodes, bonus)
        steps_each = steps / (self.members * distributed.world_size())
        return metrics | self.learner.learn(episodes, self.replay, bonus, steps_each)

    def _with_novelty(self, novelty: MeanStepMemory, episodes: Episodes, bonus: Bonus | None) -> Bonus:
        novelty.remember(episodes, self.replay, self.counters.iteration)
        weight = self.schedule(self.settings.memory_weight / (1 + self.settings.memory_weight))
        nothing = torch.zeros_like(weight)
        return novelty.added_to(bonus or Bonus(self.pool(), nothing.unsqueeze(1), nothing), self.replay, weight)
