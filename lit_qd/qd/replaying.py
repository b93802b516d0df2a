"""An archive for noisy tasks, which replays as Extract-ME does (Flageat et al.), and prefers steady ones."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from lit_qd.collection.episodes import PATH_POINTS
from lit_qd.memory import require_archive
from lit_qd.qd.archive import Archive, Insertion, by_cell
from lit_qd.qd.cells import Cells

DEPTH = 3
"""Policies that a cell keeps, so that one can step in when a replay shows that the elite was lucky."""
STEADINESS_WORTH = 0.3
"""What always ending in the same place is worth, as a share of the elites' mean QD-score."""
STEADY_ENOUGH = 0.15**2
HALF_RATE_AT = 12
"""Evaluations for each elite. Until an archive has had about so many, most elites are beaten before a replay pays."""
POOL = ("pool_genotype", "pool_path", "sums")


class ReplayingArchive(Archive):
    """Ranks a pool of policies by the means of all their episodes. Each cell's first is the archive's elite.

    A replayed policy moves to the cell of its mean descriptor.
    """

    pool_genotype: Tensor  # [slots, parameters]
    pool_path: Tensor  # [slots, PATH_POINTS, 2]
    sums: Tensor  # [slots, 3, 1 + descriptor_size]: over a policy's episodes, of 1, of its scores and of their squares
    rank: Tensor  # [slots]: in its cell; DEPTH for a free slot
    slot: Tensor  # [cells + 1]: each elite's
    bonus: Tensor  # [cells + 1]: each elite's merit less its fitness
    prior: Tensor  # the spread of one episode's fitness, a newcomer's steadiness, and what steadiness is worth

    def __init__(self, cells: Cells, parameters: int, offset: float = 0.0) -> None:
        slots = DEPTH * cells.count
        require_archive(slots, parameters + 2 * PATH_POINTS, "`archive.shape` or `archive.cells`")
        super().__init__(cells, parameters, offset)
        for name, value in {
            "pool_genotype": torch.empty(slots, parameters),
            "pool_path": torch.empty(slots, PATH_POINTS, 2),
            "sums": torch.zeros(slots, 3, 1 + len(cells.bounds), dtype=torch.float64),
            "rank": torch.full((slots,), DEPTH),
            "slot": torch.full((cells.count + 1,), -1),
            "bonus": torch.zeros(cells.count + 1),
        }.items():
            self.register_buffer(name, value, persistent=False)
        self.register_buffer("prior", torch.zeros(3, dtype=torch.float64))

    @property
    def merit(self) -> Tensor:
        return self.fitness + self.bonus

    @property
    def episodes_to_judge(self) -> int:
        """A second shows whether it is steady, which is wasted on a task where hardly any policy is."""
        return 2 if self.prior[1] > STEADY_ENOUGH else 1

    def judge(self, fitness: Tensor, descriptor: Tensor) -> tuple[Tensor, Tensor]:
        sums = _sums(fitness, descriptor).sum(1)
        return (fitness.mean(1) + self._steadiness_bonus(sums)).float(), descriptor.mean(1)

    def replays_due(self, evaluations: int, most_share: float) -> float:
        """How many of a run's first `evaluations` should be replays."""
        return most_share * evaluations**2 / (evaluations + HALF_RATE_AT * int(self.filled.sum()))

    def choose_replays(self, count: int, generator: torch.Generator) -> Tensor:
        """`[count]` slots. They go to the cells' leaders, and to policies with few episodes."""
        rank, episodes = self.rank.cpu(), self.sums[:, 0, 0].cpu()
        weight = torch.where(rank < DEPTH, (-rank).exp() / episodes.square(), 0)
        drawn = torch.multinomial(weight, min(count, int((rank < DEPTH).sum())), generator=generator)
        return drawn[torch.arange(count) % len(drawn)].to(self.device)

    def add_replays(self, slot: Tensor, fitness: Tensor, descriptor: Tensor) -> None:
        """An episode that failed counts toward nothing."""
        sums = _sums(fitness, descriptor)
        self.sums.index_put_((slot,), sums.where(sums.isfinite().all((1, 2), keepdim=True), 0), accumulate=True)
        known = self.sums[self.sums[:, 0, 0] > 1]
        if len(known):
            worth = STEADINESS_WORTH * (self.fitness[:-1][self.filled] + self.offset).clamp(min=0).mean().double()
            # Those that stay in the pool are steadier than most newcomers, unless every policy is steady.
            usual = self._steadiness(known).mean().square()
            self.prior.copy_(torch.stack([_variance(known)[:, 0].mean().sqrt(), usual, worth]))
        self._settle(self.sums[:0])
        self._show_elites()

    def add(self, genotype: Tensor, fitness: Tensor, descriptor: Tensor, path: Tensor | None = None) -> Insertion:
        finite, cell = self._scorable(genotype, fitness, descriptor), self.cells(descriptor)
        earlier = self.merit[cell].nan_to_num(neginf=-self.offset)
        slot = self._settle(_sums(fitness, descriptor).where(finite.view(-1, 1, 1), 0))
        kept = slot >= 0
        self.pool_genotype[slot[kept]] = genotype[kept]
        if path is not None:
            self.pool_path[slot[kept]] = path[kept]
        self._show_elites(changed=slot[kept])
        return Insertion(kept & (self.rank[slot] == 0), fitness.where(finite, -torch.inf) - earlier, cell, finite)

    def _settle(self, newcomers: Tensor) -> Tensor:
        """Ranks the pool with the newcomers' sums, and drops the least. Gives each newcomer's slot, or -1."""
        sums = torch.cat([self.sums, newcomers])
        row = sums[:, 0, 0].nonzero()[:, 0]
        row = row[pad(self.rank, (0, len(newcomers)), value=DEPTH)[row].argsort(stable=True)]  # a tie changes nothing
        means = _means(sums[row])
        merit, cell = means[:, 0] + self._bonus(sums[row]), self.cells(means[:, 1:])
        if len(row):
            # Steadiness must not cost the archive its best policy.
            merit[(means[:, 0] + self._trust(sums[row])).argmax()] = torch.inf
        order = by_cell(cell, merit)
        rank = torch.full((len(sums),), DEPTH, device=self.device)
        place = torch.arange(len(row), device=self.device) - torch.searchsorted(cell[order], cell[order])
        rank[row[order]] = place.clamp(max=DEPTH)

        own, new = rank.split([len(self.sums), len(newcomers)])
        self.rank.copy_(own)
        self.sums[own == DEPTH] = 0
        slot, kept = torch.full_like(new, -1), new < DEPTH
        slot[kept] = free = (own == DEPTH).nonzero()[: int(kept.sum()), 0]
        self.sums[free], self.rank[free] = newcomers[kept], new[kept]
        return slot

    def _show_elites(self, changed: Tensor | None = None) -> None:
        """Only genotypes that are new to their cell are copied. `changed`: slots that hold another policy now."""
        slot = (self.rank == 0).nonzero()[:, 0]
        means = _means(self.sums[slot])
        cell = self.cells(means[:, 1:])
        new = self.slot[cell] != slot
        new |= torch.isin(slot, slot[:0] if changed is None else changed)
        self.genotype[cell[new]], self.path[cell[new]] = self.pool_genotype[slot[new]], self.pool_path[slot[new]]
        self.fitness.fill_(-torch.inf)
        self.slot.fill_(-1)
        self.fitness[cell], self.descriptor[cell], self.slot[cell] = means[:, 0], means[:, 1:], slot
        self.bonus[cell] = self._bonus(self.sums[slot]).float()

    def _bonus(self, sums: Tensor) -> Tensor:
        """0 for one episode, which may have been kept for its luck. Each replay makes a mean more trusted."""
        return self._trust(sums) + self._steadiness_bonus(sums)

    def _trust(self, sums: Tensor) -> Tensor:
        return self.prior[0] * (1 - sums[:, 0, 0].rsqrt())

    def _steadiness_bonus(self, sums: Tensor) -> Tensor:
        evidence = 2 * (sums[:, 0, 0] - 1)
        return self.prior[2] * (self._steadiness(sums) - self.prior[1]) * evidence / (evidence + 1)

    def _steadiness(self, sums: Tensor) -> Tensor:
        """About the chance that the mean of a few more episodes falls in the same cell."""
        cells = self.cells
        width = (cells.high - cells.low) / cells.count ** (1 / len(cells.bounds))
        return 1 / (1 + 2 * (_variance(sums)[:, 1:] / width.square()).mean(1))

    def get_extra_state(self) -> dict[str, Tensor]:
        slot = (self.rank < DEPTH).nonzero()[:, 0]
        return {"slot": slot} | {name: getattr(self, name)[slot] for name in (*POOL, "rank")}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.sums.zero_()
        self.rank.fill_(DEPTH)
        for name in (*POOL, "rank"):
            getattr(self, name)[state["slot"].to(self.device)] = state[name].to(self.device)
        self._show_elites(changed=state["slot"].to(self.device))


def _sums(fitness: Tensor, descriptor: Tensor) -> Tensor:
    """Of one episode each: `[...]`, `[..., descriptor_size]` -> `[..., 3, 1 + descriptor_size]`."""
    scores = torch.cat([fitness.unsqueeze(-1), descriptor], dim=-1).double()
    return torch.stack([torch.ones_like(scores), scores, scores.square()], dim=-2)


def _means(sums: Tensor) -> Tensor:
    return (sums[:, 1] / sums[:, 0]).float()


def _variance(sums: Tensor) -> Tensor:
    """0 for one episode."""
    count, total, squares = sums.unbind(1)
    return (squares - total.square() / count).clamp(min=0) / (count - 1).clamp(min=1)
