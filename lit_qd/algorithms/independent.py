"""The control: members that share a replay buffer and nothing else. With one member, the plain learner."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.population import LABELLING_BATCH, Population
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.learners import make_learner
from lit_qd.learners.base import Bonus
from lit_qd.population.distinct import random_play
from lit_qd.population.features import Features
from lit_qd.population.outline import POINTS, distances
from lit_qd.population.restarts import Restarts
from lit_qd.population.shelf import Shelf, choose
from lit_qd.qd.scoring import finite_mean
from lit_qd.seeding import SEEDS, draw_seed, seeded
from lit_qd.settings.config import Config
from lit_qd.settings.population import IndependentSettings, MemberSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

SHELF_MARGIN = 0.05
"""Under `optimality`, since a few episodes may wrong a policy."""
CHOOSING_SHARE, CHOOSING_EPISODES = 0.05, (2, 16)
"""Of a noisy run's episodes, played again at its end to choose what it hands over; and the bounds for each policy."""


class Independent(Population):
    """A diversity method is this class with a `diversify` step, which sets a bonus, a regulariser, or both."""

    Settings: ClassVar[Any] = IndependentSettings
    settings: MemberSettings
    compares_episodes: ClassVar[bool] = False
    """Whether the method needs `features` even without restarts."""
    first: Tensor  # `init`'s weights, which a restart goes back to
    paths: Tensor  # [members, points, size]: raw outlines, as of the last review

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        assert config.learner is not None
        settings, learner = self.settings, make_learner(self.task, self.members, config.learner)
        self.use_learner(learner, learner.explorer, learner.actor)
        self.features, self.shelf = Features(self.task, settings.observation_weights), Shelf(self.members)
        self.restarts = Restarts(self.members, settings.optimality) if settings.restarts else None
        self.register_buffer("first", learner.weights.detach().clone() if config.init else None)
        self.register_buffer("paths", torch.zeros(self.members, POINTS, self.features.size) if self.restarts else None)

    def diversify(self, episodes: Episodes) -> tuple[Bonus | None, Metrics]:
        """Runs between collecting and updating. `self.schedule(weight)` gives each member's weight on diversity."""
        return None, {}

    def begin_tries(self, who: Tensor) -> None:
        """`[members]`: these have just been given fresh networks."""

    def schedule(self, weight: float) -> Tensor:
        """`[members]`. With restarts, it fades in each try."""
        return weight * (self.restarts.push if self.restarts else torch.ones(self.members)).to(self.device)

    def pool(self, each: int | None = None) -> Tensor:
        """The stored episodes that the learner can train on now. Off policy, `each` limits them for each member."""
        if self.learner.on_policy:
            return self.replay.newest(self.replay.fresh)
        return self.replay.newest(self.replay.capacity) if each is None else self.replay.some_of_each(each)

    def propose(self) -> Plan:
        if self.config.init and self.counters.iteration == 1:  # by now they are in the scale of this task
            self.first.copy_(self.learner.weights.detach())
        if self.restarts is None:
            return self.learner.explore(self.progress)
        if self.restarts.due.any():
            with self.timed("diversity"):
                self._start_again(self.restarts.begin(self.shared_random).to(self.device))
        return self.learner.explore(self.restarts.ages(self.progress).to(self.device))

    def _start_again(self, who: Tensor) -> None:
        with seeded(int(torch.randint(SEEDS, (), generator=self.shared_random))):
            fresh = make_learner(self.task, self.members, self.learner.settings).to(self.device)
        if self.config.init:
            fresh.adopt(self.first)
        self.learner.start_again(who, fresh)
        self.replay.disown(who)
        self.begin_tries(who)

    def update(self, episodes: Episodes, steps: int) -> Metrics:
        with self.timed("diversity"):
            if self.restarts or self.compares_episodes:
                self.features.update(episodes)
            bonus, metrics = self.diversify(episodes)
        return metrics | self.learner.learn(episodes, self.replay, bonus, steps / self.members)

    def review(self, played: Episodes, training: Tensor) -> Metrics:
        if (restarts := self.restarts) is None:
            return {}
        with self.timed("diversity"):
            fitness, as_they_came = self.evaluation["fitness"], bool(self.config.init) and not self.counters.iteration
            if as_they_came:  # their first episodes are no floor
                returns = random_play(self.play_greedy, self.member_weights()).fitness[0]
                restarts.standing.floor = float(distributed.gather(returns).nanmean().nan_to_num())
            if restarts.advance(training.cpu(), fitness, self.counters.iteration, self.progress):
                outlines = distributed.gather(self.features.outlines(played), dim=1)
                self.paths.copy_(outlines.mean(1))
                # A member that is being pushed differs in ways that would not last.
                offered = self.learner.actor.on_raw(self.member_weights()), fitness, self.paths
                weights, fitness, paths = (each.cpu()[(restarts.push == 0) | as_they_came] for each in offered)
                least = restarts.standing.bar(self.settings.optimality - SHELF_MARGIN)
                self.shelf.add(weights, fitness, paths, least, self.features)
                restarts.review(self.features(outlines))
        return {"restarts": restarts.count}

    def handed_over(self, on_progress: Callable[[float], None]) -> Tensor | None:
        """Of the members and the shelf's policies, played once more: the good ones that differ most."""
        if self.restarts is None or (floor := self.restarts.standing.floor) is None:
            return None
        weights = torch.cat([members := self.member_weights(), self.shelf.genotypes(self.learner.actor, members)])
        least, most = CHOOSING_EPISODES
        episodes = min(most, max(least, int(CHOOSING_SHARE * self.counters.evaluations / len(weights))))
        seed, returns, outlines = draw_seed(), [], []
        for batch in weights.split(LABELLING_BATCH // episodes):
            on_progress(0.0)
            with seeded(seed):
                played = self.played_alike(batch, episodes)
            fitness = distributed.gather(played.fitness, dim=1)
            returns.append(finite_mean(fitness, fitness).cpu())
            outlines.append(self.features(distributed.gather(self.features.outlines(played), dim=1)))
        apart, late = distances(torch.cat(outlines)).cpu(), self.restarts.short_of_time()
        return weights[choose(apart, torch.cat(returns), floor, self.settings.optimality, late)]
