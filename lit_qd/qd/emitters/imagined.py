"""MAP-Elites inside a learned model of the task, to choose which of another emitter's children get a real episode."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor

from lit_qd import distributed
from lit_qd.accelerate import tensor_cores
from lit_qd.collection.episodes import Episodes
from lit_qd.collection.rollout import Rollout
from lit_qd.qd.archive import Archive, Elites
from lit_qd.qd.emitters.base import Emitter, Results, Search, ask_share, tell_all
from lit_qd.qd.surrogate import Surrogate
from lit_qd.settings.qd import ImaginationSettings, SurrogateSettings

PROMISE_RATE = 0.3
LEAST_EFFORT = 0.1
FORGIVING = 0.9


class Imagined(Emitter):
    """It gives fewer children than asked for when imagination finds no more that would enter the archive."""

    saved: ClassVar = ["generation", "kept_promises", "imagined_against_real", "rows_seen"]
    splits_work = may_fall_short = True
    settings: ImaginationSettings
    broken: Tensor  # [cells]: recent children that were imagined to win each, and entered no cell at all

    def __init__(
        self,
        search: Search,
        settings: ImaginationSettings,
        model: SurrogateSettings,
        make_inner: Callable[[Search], Emitter],
        round_size: int,
        fuse: bool = False,
    ) -> None:
        """The inner emitter works on the imagined archive, `round_size` children at a time on each rank."""
        super().__init__(search, settings)
        assert search.replay is not None
        self.replay, self.round_size = search.replay, round_size
        self.surrogate = Surrogate(search.task, model)
        self.play = Rollout(search.task, search.actor, self.surrogate.forward, fuse=fuse)
        self.scratch = _Scratch(self.archive.cells, self.archive.parameters_each, self.archive.offset)
        self.inner = make_inner(replace(search, archive=self.scratch))
        self.before_imagining: Callable[[Tensor], dict[str, float]] = lambda start: {}
        """Given start states once the surrogate is refitted, for an emitter that learns in it. Gives metrics."""
        self.generation = self.rows_seen = 0
        self.register_buffer("broken", torch.zeros(self.archive.cells.count))
        self.kept_promises = 0.5
        """The share of its recent children that entered the real archive."""
        self.imagined_against_real = torch.empty(0)
        """The last batch's descriptors, `[2, children, descriptor_size]`."""
        self.promising = Elites(*[torch.empty(0)] * 3)
        """The paper's add buffer, most promising first, with the scores that the model gave."""
        self._metrics: dict[str, float] = {}

    def ask(self, count: int) -> Tensor:
        self._metrics = {}
        if self.generation % self.surrogate.settings.refit_every == 0:
            with self.search.timed("surrogate"):
                self._metrics = self.surrogate.fit(self.replay)
        self.generation += 1
        self._show_walls_real_steps()
        start = self.search.task.reset(self.round_size * self.archive.episodes_to_judge).to(self.archive.device)
        self._metrics |= self.before_imagining(start)
        with self.search.timed("imagination"):
            self.promising = self.imagine(start)
        ranks = distributed.world_size()
        taken = ranks * min(count, len(self.promising.genotype) // ranks)
        children = self.promising.genotype[:taken][distributed.share(taken)]
        if self.surrogate.walls is not None and taken:
            filled_up = children[torch.arange(self.round_size) % len(children)]  # another size would be compiled anew
            self.surrogate.walls.see_imagined(self._play(filled_up, start).state[: len(children), 0])
        return children

    def _show_walls_real_steps(self) -> None:
        replay = self.replay
        if self.surrogate.walls is not None:
            row = torch.arange(max(self.rows_seen, replay.written - replay.capacity), replay.written)
            steps = replay.at(row % replay.capacity)
            self.surrogate.walls.see_real(steps.state, steps.next_state)
            self.rows_seen = replay.written

    def imagine(self, start: Tensor) -> Elites:
        """`start` holds the start states of each of this rank's children. All ranks get the same result."""
        real, scratch, batch_size = self.archive, self.scratch, self.round_size * distributed.world_size()
        scratch.copy_from(real)
        rounds, held, merit = 0, 0, real.merit[:-1]
        most = self.settings.rounds * (max(self.kept_promises, LEAST_EFFORT) if self.settings.adaptive else 1)
        most /= real.episodes_to_judge
        while rounds < most and held < (self.settings.add_buffer or batch_size):
            self.round(start)
            # The add buffer is the cells that imagined children hold, so one that was since beaten drops out.
            improved = scratch.fitness[:-1] > merit
            rounds, held = rounds + 1, int(improved.sum())
        self._metrics["imagination_rounds"] = rounds

        gain = scratch.fitness[:-1] - torch.where(real.filled, merit, -real.offset)
        gain /= (1 + self.broken).square()  # a cell that nothing real can reach would otherwise always come first
        order = torch.where(improved, gain, -torch.inf).argsort(descending=True, stable=True)
        return scratch.at(order[: min(held, batch_size)])

    def round(self, start: Tensor) -> None:
        children = ask_share(self.inner, self.round_size)
        episodes = self._play(children, start)
        judged = self.archive.judge(episodes.fitness, episodes.descriptor)
        scored = [distributed.gather(each) for each in (children, *judged)]
        insertion = self.scratch.add(*scored)
        tell_all(self.inner, Results._make([*scored, insertion.cell, insertion.added, insertion.improvement]))

    def _play(self, children: Tensor, start: Tensor) -> Episodes:
        with tensor_cores(start.device):
            return self.play(children, len(start) // len(children), start=start)

    def sample(self, count: int) -> Tensor:
        """Genotypes drawn from the add buffer, or from the archive if that is empty."""
        pool = self.promising if len(self.promising.genotype) else self.archive.sample(self.round_size)
        return pool.genotype[torch.randint(len(pool.genotype), (count,), device=self.archive.device)]

    def tell(self, results: Results) -> dict[str, float]:
        count = len(results.fitness)
        fitness, descriptor = self.promising.fitness[:count], self.promising.descriptor[:count]
        self.imagined_against_real = torch.stack([descriptor, results.descriptor]).cpu()
        if count:
            self.kept_promises += PROMISE_RATE * (float(results.added.float().mean()) - self.kept_promises)
        if count and self.settings.adaptive:
            promised = self.archive.cells(descriptor)
            self.broken.mul_(FORGIVING)[promised] += (~results.added).float()
        if count < 2:
            return self._metrics
        return self._metrics | {
            "imagined_descriptor_error": float((descriptor - results.descriptor).norm(dim=1).nanmean()),
            "imagined_return_correlation": _correlation(fitness, results.fitness),
        }


def _correlation(left: Tensor, right: Tensor) -> float:
    pairs = torch.stack([left, right]).double()
    pairs = pairs[:, pairs.isfinite().all(0)]
    return float(pairs.corrcoef()[0, 1].nan_to_num(0)) if pairs.shape[1] > 1 else 0.0


class _Scratch(Archive):
    """Every generation starts it afresh, so checkpoints leave it out."""

    def get_extra_state(self) -> dict[str, Tensor]:
        return {}

    def set_extra_state(self, state: dict[str, Tensor]) -> None:
        pass
