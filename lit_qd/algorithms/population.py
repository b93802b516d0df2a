"""What algorithms with a few members share: scoring them without exploration, every iteration."""

import math
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.results import Scored, may_be_noisy, policies_of
from lit_qd.collection.collector import Plan
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.episodes import Episodes, masked_mean, of_all_ranks, paths, usable_states
from lit_qd.collection.rollout import Rollout
from lit_qd.collection.ways import has_ways, usual_ways
from lit_qd.errors import InputError
from lit_qd.learners.base import Learner
from lit_qd.learners.guard import DivergenceGuard
from lit_qd.learners.sac import Sac
from lit_qd.learners.td3 import Td3
from lit_qd.networks.actor import Actor
from lit_qd.networks.rescaling import rescale
from lit_qd.population.distinct import OPTIMALITY, judge_members
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import make_cells
from lit_qd.qd.labelling import Labeller, known_noisy, label_members
from lit_qd.qd.scoring import finite_mean
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.population import PopulationSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Algorithm, Metrics

SCORES = ("fitness", "descriptor", "path")
KEPT_STEPS, KEPT_FLOATS = 200_000, 2**23
HELD_WINDOW = 25
HELD_SHARE = 0.8
LABELLING_BATCH = 64
CRITIC_LEAD, MOST_LEAD = 2000, 0.25
"""The updates that critics take before `init`'s policies follow them, and the most of a run that this may last."""
JUDGING_EPISODES = (4, 16)
JUDGING_SHARE = 0.01
"""Of a run's episodes, played again at its end to tell its members apart."""
USUAL_SIZES = (0.1, 30.0)
"""Of the largest raw observation, for which fresh networks' weights are about right."""


class Result(NamedTuple):
    """What the user takes away."""

    weights: Tensor
    scores: dict[str, Tensor]
    routes: tuple[str, ...]
    fresh: Scored | None = None


def held_routes(history: list[list[str]]) -> int:
    """Distinct routes that a member kept for most of its last evaluations. An empty name is a miss."""
    counts = [Counter(routes) for routes in zip(*history[-HELD_WINDOW:], strict=True)]
    return len({route for own in counts for route, n in own.items() if route and n >= HELD_SHARE * HELD_WINDOW})


class Population(Algorithm):
    """Subclasses call `use_learner`, and define `member_weights` and `update`."""

    Settings: ClassVar[Any] = PopulationSettings
    saved: ClassVar = ["evaluation", "route_history", "goal_episodes", "evaluation_episodes", "divergences"]
    settings: PopulationSettings
    replay: EpisodeReplay
    keeps_episodes: ClassVar[bool] = False
    """Whether the method reads earlier episodes, even where the learner does not."""

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        assert config.learner is not None
        self.members = self.settings.members
        self.task.require_room_for(self.members * config.learner.episodes, "algorithm.members or learner.episodes")
        bounds = self.task.descriptor_bounds
        self.archive = Archive(make_cells(config.archive, bounds), 0, self.qd_offset) if bounds else None
        """Passive: it holds the scores of evaluations, and nothing reads it."""
        self.evaluation: dict[str, Tensor] = {}
        """From the last evaluation, by member."""
        self.route_history: list[list[str]] = []
        self.goal_episodes = self.evaluation_episodes = self.divergences = 0
        self._results: dict[int, Result] = {}
        """By the iteration after which they were labelled."""

    def use_learner(self, learner: Learner, explorer: Actor, actor: Actor) -> None:
        self.learner = learner
        explorer, actor, learner.actor = map(self._formed, (explorer, actor, learner.actor))
        if isinstance(learner, Sac):
            learner.gaussian = self._formed(learner.gaussian)
        fuse = self.repays_compiling(self.members * learner.settings.episodes)
        self.play, self.play_greedy = Rollout(self.task, explorer, fuse=fuse), Rollout(self.task, actor, fuse=fuse)
        episodes, ranks = learner.settings.episodes, 1 if learner.on_policy else self.config.trainer.ranks
        # Rounding each member's episodes up to the ranks would make iterations fewer, and learning slower.
        learner.plays_own_members = 1 < ranks <= self.members
        episodes = episodes if learner.plays_own_members else math.ceil(episodes / ranks) * ranks
        batch = self.members * episodes * self.task.episode_length
        kept = min(KEPT_STEPS, KEPT_FLOATS // (2 * self.task.state_size + self.task.actions.size))
        capacity = getattr(learner.settings, "buffer_size", max(batch, kept * self.keeps_episodes))
        if capacity < batch:
            raise InputError(f"learner.buffer_size should be at least {batch:,}, the steps of one iteration.")
        self.replay = EpisodeReplay(self.task, capacity, self.members, self.config.replay)
        self.replay.alike_on_all_ranks = not learner.on_policy

    def _formed[AnyActor: Actor](self, actor: AnyActor) -> AnyActor:
        return replace(actor, mlp=self.in_chosen_form(actor.mlp))

    def member_weights(self) -> Tensor:
        """Genotypes of `play_greedy`'s actor, `[members, parameters]`."""
        return self.learner.policies()

    def update(self, episodes: Episodes, steps: int) -> Metrics:
        """Updates the learner. The replay buffer already holds `episodes`."""
        raise NotImplementedError

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self.guard = DivergenceGuard(self.learner)

    def next_plan(self) -> Plan:
        plan = super().next_plan()
        if not self.learner.plays_own_members:
            return plan
        own = distributed.share(self.members)
        return Plan(plan.weights[own], plan.episodes, None if plan.noise is None else plan.noise[:, own])

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        if self.task.has_goal:
            self.goal_episodes += int(distributed.total(self.task.at_goal(episodes.state[:, :, -1]).sum()))
        if self.replay.alike_on_all_ranks:
            episodes = of_all_ranks(episodes, self.members)
        self.replay.add(episodes)
        # Ranks update in step, so one whose episodes have all failed holds the others back too.
        all_have_episodes = bool(distributed.gather(episodes.fitness.isfinite().any().view(1)).all())
        metrics = self._guarded_update(episodes, steps) if all_have_episodes else {}
        with self.timed("evaluation"):
            played = self.played_alike(self.member_weights(), self.settings.evaluation_episodes)
            scores = self.evaluate(played)
        returns = self.of_every_rank(episodes.fitness)
        return (
            scores
            | self.review(played, returns.nanmean(1))
            | metrics
            | {
                "training_return_mean": float(returns[returns.isfinite()].mean()),
                "updates": self.learner.updates,
                "divergences": self.divergences,
                "evaluation_episodes": self.evaluation_episodes,
            }
        )

    def of_every_rank(self, column: Tensor) -> Tensor:
        """`[members, episodes, ...]`, of the episodes that `update` gets. Off policy, those are all ranks'."""
        return column if self.replay.alike_on_all_ranks else distributed.gather(column, dim=1)

    def _guarded_update(self, episodes: Episodes, steps: int) -> Metrics:
        learner = self.learner
        learner.anneal(self.progress)
        if held := self._holds_init():
            learner.optimiser.scale_rate(0)
        # On policy, an update should see observations as the members saw them. Fresh members hardly react to any,
        # though, and a first update on raw ones of an extreme size would do lasting harm.
        before = not learner.on_policy or self._unscaled_and_extreme(episodes)
        if before and not all(part.classes for part in self.task.observations):
            self._rescale(episodes, held)
        metrics = self.update(episodes, steps)
        if not before:
            self._rescale(episodes, held)
        self.divergences += self.guard()
        return metrics

    def _holds_init(self) -> bool:
        """`init`'s policies are first scored as they came. A critic that does not know them yet would undo them."""
        learner = self.learner
        untaught = isinstance(learner, Td3 | Sac) and learner.updates < CRITIC_LEAD * learner.members
        return bool(self.config.init) and (not self.counters.iteration or (untaught and self.progress < MOST_LEAD))

    def _rescale(self, episodes: Episodes, keep_actions: bool) -> None:
        if not self.config.standardise_observations:
            return
        learner, scaled = self.learner, self.learner.scaled
        old = scaled.mean.clone(), scaled.std.clone()
        scaled.update(self.task.observe(usable_states(episodes)))
        for weights in (learner.weights, learner.target_weights) if keep_actions else ():
            if weights is not None:
                rescale(learner.explorer.mlp, weights.detach(), old, (scaled.mean, scaled.std))

    def _unscaled_and_extreme(self, episodes: Episodes) -> bool:
        if self.learner.updates:
            return False
        size = self.task.observe(usable_states(episodes)).abs().max()
        return not USUAL_SIZES[0] <= float(distributed.mean(size)) <= USUAL_SIZES[1]

    def played_alike(self, weights: Tensor, episodes: int) -> Episodes:
        """On shared seeds, so that policies differ in their scores only as far as they differ in what they do."""
        return self.play_greedy.on_shared_seeds(weights, episodes) if self.task.noisy else self.play_greedy(weights)

    def evaluate(self, played: Episodes) -> Metrics:
        task = self.task
        self.evaluation_episodes += played.fitness.numel() * distributed.world_size()
        self.evaluation, routes, metrics = self._scored(played)
        if has_ways(task):
            self.route_history = [*self.route_history, list(routes)][-HELD_WINDOW:]
        if task.has_goal:
            metrics["held_routes"] = held_routes(self.route_history)
            metrics["goal_episodes"] = self.goal_episodes / self.members
        if self.archive is not None:
            fitness, descriptor, path = (self.evaluation[name].to(self.device) for name in SCORES)
            self.archive.add(fitness.new_zeros(self.members, 0), fitness, descriptor, path)
            metrics |= self.archive.metrics() | task.archive_metrics(self.archive.descriptor[:-1][self.archive.filled])
        return metrics

    def review(self, played: Episodes, training: Tensor) -> Metrics:
        """Takes each evaluation's episodes, and each member's mean return with exploration."""
        return {}

    def episode_scores(self, played: Episodes) -> dict[str, Tensor]:
        """More for the policies file, `[members, ...]` each."""
        return {}

    def _scored(self, played: Episodes) -> tuple[dict[str, Tensor], tuple[str, ...], Metrics]:
        """Scores by member, each one's way, and metrics. A member has a way if half its episodes succeed."""
        task = self.task
        further = task.member_scores(played.state, played.action, played.alive)
        by_episode = further | {
            "fitness": played.fitness,
            "descriptor": played.descriptor,
            "observation": masked_mean(task.observe(played.state[:, :, :-1]), played.alive),
        }
        by_episode = {name: distributed.gather(values, dim=1) for name, values in by_episode.items()}
        scores = {name: finite_mean(values, by_episode["fitness"]) for name, values in by_episode.items()}
        scores["path"] = distributed.gather(paths(task, played))[: self.members]
        scores |= self.episode_scores(played)

        fitness, distances = scores["fitness"], torch.pdist(scores["observation"])
        metrics = {
            "return_mean": float(fitness.nanmean()),
            "return_best": _highest(fitness),
            "diversity": float(distances.nanmean()) if len(distances) else 0.0,
        }
        metrics |= {name: _highest(scores[name]) for name in further}
        routes = tuple(usual_ways(task, played)) if has_ways(task) else ()
        if routes:
            metrics |= {"members_at_goal": sum(map(bool, routes)), "ways": len(set(routes) - {""})}
        if task.has_goal:
            metrics["routes"] = metrics["ways"]
        return {name: values.cpu() for name, values in scores.items()}, routes, metrics

    def handed_over(self, on_progress: Callable[[float], None]) -> Tensor | None:
        """The policies that the run ends with, if they are not the members as they stand."""
        return None

    def _as_they_stand(self) -> Result:
        routes = tuple(self.route_history[-1]) if self.route_history else ()
        return Result(self.member_weights(), self.evaluation, routes)

    def label_policies(self, on_progress: Callable[[float], None]) -> Metrics:
        if not self.evaluation:
            return {}
        if self.task.names_ways and not any(map(any, self.route_history)):
            warnings.warn(
                "No member has a way. Either none succeeds yet, or task.way is not a key of the environment's info.",
                stacklevel=1,
            )
        result, chosen = self._chosen(on_progress)
        result, labelled = self._labelled(result, on_progress)
        self._results = {self.counters.iteration: result}
        return chosen | labelled | self._judged(result)

    def _chosen(self, on_progress: Callable[[float], None]) -> tuple[Result, Metrics]:
        if (weights := self.handed_over(on_progress)) is None:
            return self._as_they_stand(), {}
        scores, routes, metrics = self._scored(self.played_alike(weights, self.settings.evaluation_episodes))
        return Result(weights, scores, routes), metrics

    def _labelled(self, result: Result, on_progress: Callable[[float], None]) -> tuple[Result, Metrics]:
        """With fresh episodes' scores, on a noisy task."""
        if self.config.archive.replays == 0 or not may_be_noisy(self.task):
            return result, {}
        labeller = Labeller(self.play_greedy, result.weights, LABELLING_BATCH, on_progress)
        if not (found := label_members(labeller, self.task.noisy, self.counters.evaluations)):
            return result, {}
        labels, best, further = found
        metrics = {name: _highest(values) for name, values in further.items()} | {
            "return_mean": float(labels.fitness.nanmean()),
            "return_best": float(labels.fitness[best]),
            "labelling_episodes": labeller.played,
        }
        return result._replace(scores=result.scores | further, fresh=Scored(labels, "fresh", best)), metrics

    def _judged(self, result: Result) -> Metrics:
        fitness = result.fresh.labels.fitness if result.fresh else result.scores["fitness"]
        least, most = JUDGING_EPISODES
        episodes = min(most, max(least, int(JUDGING_SHARE * self.counters.evaluations / self.members)))
        optimality = getattr(self.settings, "optimality", OPTIMALITY)
        with known_noisy(self.task) if result.fresh else nullcontext():
            verdict = judge_members(self.play_greedy, result.weights, fitness, episodes, optimality)
        return verdict.metrics

    def policies(self) -> Policies:
        task, result = self.task, self._results.get(self.counters.iteration) or self._as_they_stand()
        episodes = self.settings.evaluation_episodes * self.config.trainer.ranks if task.noisy else 1
        extras = dict(result.scores)
        fitness, descriptor, path = (extras.pop(name) for name in SCORES)
        scored = result.fresh or Scored.in_training(task, fitness, descriptor, path, episodes)
        actor = self.play_greedy.actor
        policies = policies_of("members", task, actor, result.weights, scored, self.archive, result.routes)
        policies.extras |= extras
        return policies


def _highest(values: Tensor) -> float:
    return max(values[values.isfinite()].tolist(), default=torch.nan)
