"""What MAP-Elites and ES share: a batch of small policies a generation, each played once and offered to an archive."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.results import Scored, may_be_noisy, policies_of
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes, paths
from lit_qd.collection.rollout import Rollout
from lit_qd.collection.ways import count_ways
from lit_qd.errors import InputError
from lit_qd.memory import require_memory
from lit_qd.networks.actor import Actor
from lit_qd.networks.moments import ObservationScaler
from lit_qd.networks.stacked import StackedMLP
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import make_cells
from lit_qd.qd.emitters.base import Results
from lit_qd.qd.labelling import Labeller, label_elites
from lit_qd.qd.replaying import ReplayingArchive
from lit_qd.qd.scoring import corrected_metrics
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.qd import BatchSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Algorithm, Metrics

MUCH_OUTSIDE = 0.25


class ArchiveSearch(Algorithm):
    """Subclasses define `propose`, and a `learn` that calls `insert`."""

    Settings: ClassVar[Any] = BatchSettings
    saved: ClassVar = ["dropped", "replays"]
    settings: BatchSettings

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        task = self.task
        if task.descriptor_bounds is None:
            raise InputError(
                f"algorithm={config.algorithm.name} needs task.descriptor, with bounds. "
                "Given a descriptor without them, `check` suggests some."
            )
        self.batch_size = self.settings.batch_size // config.trainer.ranks
        """This rank's."""
        task.require_room_for(self.batch_size, "algorithm.batch_size or task.episode_length")
        sizes = (task.observation_size, *self.settings.hidden, task.actions.size)
        self.scaled = self.survey.scaler() if config.standardise_observations else ObservationScaler(task.observations)
        self.actor = Actor(self.in_chosen_form(StackedMLP(sizes)), task.actions.discrete, self.scaled)
        floats = 4 * self.batch_size * self.actor.mlp.parameter_count
        require_memory(
            floats, f"A batch of {self.batch_size:,} policies", "`algorithm.batch_size` or `algorithm.hidden`"
        )
        cells = make_cells(config.archive, task.descriptor_bounds)
        kind = ReplayingArchive if task.noisy and config.archive.replay_share else Archive
        self.archive = kind(cells, self.actor.mlp.parameter_count, self.qd_offset)
        self.compiles = self.repays_compiling(self.settings.batch_size)
        self.play = Rollout(task, self.actor, fuse=self.compiles)
        self.dropped = self.replays = 0
        self._replayed: Tensor | None = None
        """The slots that all ranks play again in this iteration, if it is one of replays."""
        self._warns_outside = not task.starts_on_bounds
        self._labelled: dict[int, Scored] = {}
        """By the iteration whose elites they describe."""

    def on_fit_start(self) -> None:
        super().on_fit_start()
        # Ranks have surveyed the task apart, and one that is not repeatable has shown each something else.
        for statistic in self.scaled.buffers():
            statistic.copy_(distributed.gather(statistic.unsqueeze(0))[0])

    def next_plan(self) -> Plan:
        """Replays take whole batches, so that an algorithm that needs all of its own gets it."""
        archive, size, self._replayed = self.archive, self.settings.batch_size, None
        admitting = self.newcomers is not None and self.newcomers.batches
        if isinstance(archive, ReplayingArchive) and archive.filled.any() and not admitting:
            due = archive.replays_due(self.counters.evaluations + size, self.config.archive.replay_share)
            if self.replays + size <= due:
                self._replayed = archive.choose_replays(size, self.shared_random)
                return Plan(archive.pool_genotype[self._replayed[distributed.share(size)]])
        return super().next_plan()

    def _digest(self, episodes: Episodes, steps: int) -> Metrics:
        if self._replayed is None:
            return super()._digest(episodes, steps)
        assert isinstance(self.archive, ReplayingArchive)
        scores = map(distributed.gather, (episodes.fitness[:, 0], episodes.descriptor[:, 0]))
        self.archive.add_replays(self._replayed, *scores)
        self.replays += len(self._replayed)
        return self._archive_metrics()

    def insert(self, genotype: Tensor, episodes: Episodes) -> tuple[Results, Metrics]:
        """Offers every rank's policies to the archive, by their real scores. The results are in rank order."""
        own = genotype, episodes.fitness[:, 0], episodes.descriptor[:, 0], paths(self.task, episodes)
        genotype, fitness, descriptor, path = map(distributed.gather, own)
        insertion = self.archive.add(genotype, fitness, descriptor, path)
        self.dropped += int((~insertion.finite).sum())
        outside = float(self.archive.cells.outside(descriptor).float().mean())
        if outside > MUCH_OUTSIDE and self._warns_outside:
            self._warns_outside = False
            warnings.warn(
                f"{outside:.0%} of a batch's descriptors are outside the bounds, and share the edge cells. "
                "Widen the descriptor's bounds.",
                stacklevel=1,
            )
        metrics = self._archive_metrics() | {"share_outside": outside}
        return Results(genotype, fitness, descriptor, insertion.cell, insertion.added, insertion.improvement), metrics

    def admit(self, genotype: Tensor, episodes: Episodes, last: bool) -> Metrics:
        results, metrics = self.insert(genotype, episodes)
        return metrics | {"children_init": len(results.added), "added_init": int(results.added.sum())}

    def _archive_metrics(self) -> Metrics:
        archive = self.archive
        counts = {"dropped": self.dropped} | (
            {"replays": self.replays} if isinstance(archive, ReplayingArchive) else {}
        )
        return archive.metrics() | counts | self.task.archive_metrics(archive.descriptor[:-1][archive.filled])

    def policies(self) -> Policies:
        elites, fresh = self.archive.elites(), self._labelled.get(self.counters.iteration)
        scored = fresh or Scored.in_training(self.task, elites["fitness"], elites["descriptor"], elites["path"])
        policies = policies_of("elites", self.task, self.actor, elites["genotype"], scored, self.archive)
        if fresh:
            # Pictures show each policy in the cell where it really belongs.
            cell = self.archive.cells(policies.descriptor.to(self.device))
            policies.extras |= {"archive_cell": cell, "archive_fitness": policies.fitness}
        return policies

    def label_policies(self, on_progress: Callable[[float], None]) -> Metrics:
        weights = self.archive.elites()["genotype"]
        corrected = self._label(weights, on_progress)
        return corrected | count_ways(Rollout(self.task, self.actor), self.task, weights, self.batch_size)

    def _label(self, weights: Tensor, on_progress: Callable[[float], None]) -> Metrics:
        counters, replays = self.counters, self.config.archive.replays
        if replays == 0 or not len(weights) or not may_be_noisy(self.task):
            return {}
        labeller = Labeller(self.play, weights, self.batch_size, on_progress)
        found = label_elites(labeller, self.archive, self.task.noisy, counters.evaluations, counters.env_steps, replays)
        if found is None:
            return {}
        labels, best = found
        self._labelled = {counters.iteration: Scored(labels, "fresh", best)}
        scores = (each.to(self.device) for each in (labels.fitness, labels.descriptor))
        return corrected_metrics(self.archive.cells, self.qd_offset, *scores) | {
            "corrected_max_fitness": float(labels.fitness[best]),
            "labelling_episodes": labeller.played,
        }
