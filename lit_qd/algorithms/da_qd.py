"""DA-QD (Lim et al., 2022), as the GDA-QD paper extends it: children are screened in a learned model first."""

from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.algorithms.batch_search import Generation
from lit_qd.algorithms.map_elites import MapElites, Offspring
from lit_qd.collection.replay import Replay
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.imagination import Imagination, Imagined
from lit_qd.qd.surrogate import Surrogate
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.qd import WithSurrogate
from lit_qd.tasks.base import Task
from lit_qd.training.module import Metrics

TRUST_RANGE = (0.05, 0.95)
TRUST_STEP = 0.15
RATE_MEMORY = 0.6


class DaQd(MapElites):
    saved: ClassVar = ["trust", "tallies", "imagined_against_real"]
    settings: WithSurrogate
    replay: Replay

    def __init__(self, config: Config, task: Task | None = None) -> None:
        super().__init__(config, task)
        settings = self.settings
        self.surrogate = Surrogate(self.task, settings.surrogate)
        dream = Rollout(self.task, self.actor, self.surrogate.forward, fuse=self.compiles)
        self.imagination = Imagination(self.archive, dream, self.breed, settings.batch_size, settings.imagination)
        self.keep_transitions(settings.surrogate.buffer_size)
        self.trust = TRUST_RANGE[1] if settings.imagination.adaptive else 1.0
        """The most that imagined children may take of a batch."""
        self.tallies = {"imagined": [0.0, 0.0], "iso_line": [0.0, 0.0]}
        """Recent additions to the real archive, and children, for each kind."""
        self.imagined_against_real = torch.empty(0)
        """The last batch's descriptors, `[2, children, descriptor_size]`."""
        self._imagined: Imagined | None = None
        self._refit: Metrics = {}

    def offspring(self) -> Offspring:
        return self.screened(self.batch_size)

    def screened(self, count: int) -> Offspring:
        """`count` children: the add buffer's best, and fresh ones where it is short or not trusted."""
        self._refit = {}
        if (self.counters.iteration - 1) % self.settings.surrogate.refit_every == 0:
            with self.timed("surrogate"):
                self._refit = self.surrogate.fit(self.replay)
        with self.timed("imagination"):
            start = self.task.reset(self.batch_size).to(self.device)
            self._imagined = self.imagination(self.archive, start)
        ranks = distributed.world_size()
        taken = min(round(self.trust * count), len(self._imagined.genotype) // ranks)
        imagined = self._imagined.genotype[: taken * ranks][distributed.share(taken * ranks)]
        return {"imagined": imagined, "iso_line": self.breed(self.archive, count - taken)}

    def study(self, generation: Generation) -> Metrics:
        metrics = super().study(generation) | self._refit
        if self._imagined is not None:
            metrics |= self._compare(self._imagined, generation)
            if self.settings.imagination.adaptive:
                self._adapt_trust(generation.metrics)
        return metrics

    def _adapt_trust(self, metrics: Metrics) -> None:
        """A poor model is worse than none, so it must keep beating plain children to keep its share."""
        for kind, tally in self.tallies.items():
            tally[0] = RATE_MEMORY * tally[0] + metrics[f"added_{kind}"]
            tally[1] = RATE_MEMORY * tally[1] + metrics[f"children_{kind}"]
        imagined, plain = (added / max(1.0, children) for added, children in self.tallies.values())
        trust = self.trust + (TRUST_STEP if imagined > plain else -TRUST_STEP)
        self.trust = min(max(trust, TRUST_RANGE[0]), TRUST_RANGE[1])

    def _compare(self, imagined: Imagined, generation: Generation) -> Metrics:
        fitness, descriptor = (self.by_operator(each)["imagined"] for each in generation[:2])
        metrics = {"imagination_rounds": imagined.rounds, "imagination_trust": self.trust}
        count = len(fitness)
        self.imagined_against_real = torch.stack([imagined.descriptor[:count], descriptor]).cpu()
        if count > 1:
            metrics["imagined_descriptor_error"] = float(
                (imagined.descriptor[:count] - descriptor).norm(dim=1).nanmean()
            )
            metrics["imagined_return_correlation"] = _correlation(imagined.fitness[:count], fitness)
        return metrics

    def policies(self) -> Policies:
        policies = super().policies()
        if self.imagined_against_real.numel():
            policies.extras["imagined_against_real"] = self.imagined_against_real
        return policies


def _correlation(left: Tensor, right: Tensor) -> float:
    pairs = torch.stack([left, right]).double()
    return float(pairs[:, pairs.isfinite().all(0)].corrcoef()[0, 1].nan_to_num(0))
