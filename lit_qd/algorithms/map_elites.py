"""MAP-Elites (Mouret and Clune, 2015) with the iso+line operator (Vassiliades and Mouret, 2018)."""

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.batch_search import BatchSearch, Generation
from lit_qd.collection.collector import Plan
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.replay import Replay
from lit_qd.errors import InputError
from lit_qd.qd.archive import Archive
from lit_qd.qd.variation import IsoLine
from lit_qd.settings.base import import_object
from lit_qd.settings.config import Config
from lit_qd.settings.qd import MapElitesFamily
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

Offspring = dict[str, Tensor]
"""This rank's children `[children, parameters]`, by the operator that made them. Ranks have equal numbers."""


class MapElites(BatchSearch):
    """Its variants change how `offspring` are made, and add models that `study` the real episodes."""

    settings: MapElitesFamily

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        settings = self.settings
        self.vary = (
            import_object(settings.variation)
            if settings.variation
            else IsoLine(self.actor.mlp.parameter_count, settings.iso_sigma, settings.line_sigma)
        )
        self._offspring: Offspring = {}
        self._batch = torch.empty(0)

    def breed(self, archive: Archive, count: int) -> Tensor:
        parents = archive.sample(count)
        children = self.vary(parents, archive.sample(count)) if count else parents
        if not isinstance(children, Tensor) or children.shape != parents.shape:
            raise InputError(f"algorithm.variation should return a tensor of its parents' shape, {(*parents.shape,)}.")
        return children

    def offspring(self) -> Offspring:
        return {"iso_line": self.breed(self.archive, self.batch_size)}

    def study(self, generation: Generation) -> Metrics:
        return {}

    def propose(self) -> Plan:
        if self.metrics.get("coverage"):
            self._offspring = self.offspring()
        else:
            self._offspring = {"random": self.actor.mlp.initial(self.batch_size).to(self.device)}
        parts = list(self._offspring.values())
        self._batch = parts[0] if len(parts) == 1 else torch.cat(parts)
        return Plan(self._batch)

    def learn(self, episodes: Episodes, steps: int) -> Metrics:
        generation = self.insert(self._batch, episodes)
        if self.replay is not None:
            self.replay.add(episodes)
        for operator, added in self.by_operator(generation.added).items():
            generation.metrics[f"children_{operator}"] = len(added)
            generation.metrics[f"added_{operator}"] = int(added.sum())
        return generation.metrics | self.study(generation)

    def by_operator(self, values: Tensor) -> dict[str, Tensor]:
        """Splits all ranks' `[batch, ...]` by who made each child."""
        counts = [len(children) for children in self._offspring.values()]
        parts = values.unflatten(0, (distributed.world_size(), -1)).split(counts, dim=1)
        return {operator: part.flatten(0, 1) for operator, part in zip(self._offspring, parts, strict=True)}

    def keep_transitions(self, rows: int) -> None:
        """One buffer serves the surrogate and the critic, at the larger of their sizes."""
        if self.replay is None or self.replay.capacity < rows:
            self.replay = Replay(self.task, rows, self.config.replay)
