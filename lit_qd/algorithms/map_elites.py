"""MAP-Elites (Mouret and Clune, 2015): the one loop over an archive and an emitter."""

from functools import cached_property
from typing import Any, ClassVar

import torch

from lit_qd.algorithms.archive_search import ArchiveSearch
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay
from lit_qd.qd.emitters.base import Emitter, Search, ask_share, tell_all
from lit_qd.qd.emitters.imagined import Imagined
from lit_qd.qd.emitters.iso_line import IsoLine, Variation
from lit_qd.runs.policies import Policies
from lit_qd.settings.base import import_object
from lit_qd.settings.config import Config
from lit_qd.settings.custom import import_subclass, with_emitter_settings
from lit_qd.settings.qd import MapElitesSettings
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics, as_number


class EmitterLoop(ArchiveSearch):
    """Its algorithms differ only in the emitter that they wire."""

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        if rows := self.settings.transitions_kept:
            self.replay = self.make_replay(rows)
        self.emitter = self.wire(
            Search(self.archive, self.actor, self.task, self.replay, self.timed, self.shared_random)
        )
        self.emitter.state_dict()  # refuses a user's state that could not be saved
        self._children = torch.empty(0)

    def wire(self, search: Search) -> Emitter:
        raise NotImplementedError

    def make_replay(self, rows: int) -> Replay:
        return Replay(self.task, rows, self.config.replay)

    def keep(self, episodes: Episodes) -> None:
        if self.replay is not None:
            self.replay.add(episodes)

    def propose(self) -> Plan:
        if self.metrics.get("coverage"):
            self._children = ask_share(self.emitter, self.batch_size)
        else:
            self._children = self.actor.mlp.initial(self.batch_size).to(self.device)
        return Plan(self._children)

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        was_empty = not self.metrics.get("coverage")
        results, metrics = self.insert(self._children, episodes)
        self.keep(episodes)
        if not was_empty:
            told = tell_all(self.emitter, results)
            return metrics | {name: as_number(name, value) for name, value in told.items()}
        metrics |= {"children_random": len(results.added), "added_random": int(results.added.sum())}
        return self._begin(metrics)

    def admit(self, genotype: torch.Tensor, episodes: Episodes, last: bool) -> Metrics:
        metrics = super().admit(genotype, episodes, last)
        self.keep(episodes)
        return self._begin(metrics) if last else metrics

    def _begin(self, metrics: Metrics) -> Metrics:
        for emitter in self.emitter.modules():
            if isinstance(emitter, Emitter) and metrics["coverage"]:
                metrics |= emitter.begin()
        return metrics

    def policies(self) -> Policies:
        policies = super().policies()
        for emitter in self.emitter.modules():
            if isinstance(emitter, Imagined) and emitter.imagined_against_real.numel():
                policies.extras["imagined_against_real"] = emitter.imagined_against_real
        return policies


class MapElites(EmitterLoop):
    Settings: ClassVar[Any] = MapElitesSettings
    settings: Any

    def wire(self, search: Search) -> Emitter:
        return self.mutation(search)

    def mutation(self, search: Search) -> Emitter:
        """Iso+line, or what the user has put in its place."""
        if not self.settings.emitter:
            return Variation(search, self._vary)
        kind = import_subclass(self.settings.emitter, Emitter, "algorithm.emitter")
        self.config, settings = with_emitter_settings(self.config, kind.Settings)
        return kind(search, settings)

    @cached_property
    def _vary(self) -> Any:
        settings = self.settings
        if settings.variation:
            return import_object(settings.variation)
        return IsoLine(self.actor.mlp.parameter_count, settings.iso_sigma, settings.line_sigma)
