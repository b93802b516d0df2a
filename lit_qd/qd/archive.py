"""The best policy found for each cell."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lit_qd.collection.episodes import PATH_POINTS
from lit_qd.memory import require_archive
from lit_qd.qd.cells import Cells

COLUMNS = ("genotype", "fitness", "descriptor", "path")


class Insertion(NamedTuple):
    """For each candidate."""

    added: Tensor  # it now holds its cell
    improvement: Tensor  # over its cell's earlier elite, or over the QD-score's zero in an empty cell
    cell: Tensor
    finite: Tensor  # its genotype, fitness and descriptor all are


class Elites(NamedTuple):
    genotype: Tensor  # [elites, parameters]
    fitness: Tensor  # [elites]
    descriptor: Tensor  # [elites, descriptor_size]


def by_cell(cell: Tensor, score: Tensor) -> Tensor:
    """The order that sorts rows by cell, and within one by falling score. The earlier of two equals comes first."""
    order = score.argsort(descending=True, stable=True)
    return order[cell[order].argsort(stable=True)]


class Archive(nn.Module):
    """An empty cell has fitness -inf. A genotype size of 0 makes an archive that keeps only scores.

    Each column has one spare row past the cells. Losing candidates are written there, so that an insertion
    has fixed shapes and never waits for the device.
    """

    genotype: Tensor  # [cells + 1, parameters]
    fitness: Tensor  # [cells + 1]
    descriptor: Tensor  # [cells + 1, descriptor_size]
    path: Tensor  # [cells + 1, PATH_POINTS, 2]

    def __init__(self, cells: Cells, parameters: int, offset: float = 0.0) -> None:
        """`offset` is added to each fitness in the QD-score."""
        super().__init__()
        self.cells, self.offset = cells, offset
        rows = cells.count + 1
        require_archive(cells.count, parameters + 2 * PATH_POINTS, "`archive.shape` or `archive.cells`")
        self.register_buffer("genotype", torch.empty(rows, parameters), persistent=False)
        self.register_buffer("fitness", torch.full((rows,), -torch.inf), persistent=False)
        self.register_buffer("descriptor", torch.empty(rows, len(cells.bounds)), persistent=False)
        self.register_buffer("path", torch.empty(rows, PATH_POINTS, 2), persistent=False)

    @property
    def parameters_each(self) -> int:
        return self.genotype.shape[1]

    @property
    def device(self) -> torch.device:
        return self.genotype.device

    @property
    def filled(self) -> Tensor:
        """`[cells]` booleans."""
        return self.fitness[:-1] > -torch.inf

    @property
    def merit(self) -> Tensor:
        """`[cells + 1]`: the fitness that a newcomer has to beat."""
        return self.fitness

    @property
    def episodes_to_judge(self) -> int:
        """How many imagined episodes a candidate is worth."""
        return 1

    def judge(self, fitness: Tensor, descriptor: Tensor) -> tuple[Tensor, Tensor]:
        """The merit and descriptor that `[policies, episodes_to_judge, ...]` scores would have here."""
        return fitness[:, 0], descriptor[:, 0]

    def add(self, genotype: Tensor, fitness: Tensor, descriptor: Tensor, path: Tensor | None = None) -> Insertion:
        """As if the rows came one at a time, each needing to beat its cell's elite outright."""
        finite = self._scorable(genotype, fitness, descriptor)
        score, cell = torch.where(finite, fitness, -torch.inf), self.cells(descriptor)
        order = by_cell(cell, score)
        leads = cell[order].diff(prepend=cell.new_full((1,), -1)) != 0
        earlier = self.fitness[cell]
        added = torch.zeros_like(leads).scatter_(0, order, leads) & (score > earlier)

        row = torch.where(added, cell, self.cells.count)
        for name, values in zip(COLUMNS, (genotype, fitness, descriptor, path), strict=True):
            if values is not None:
                getattr(self, name).index_copy_(0, row, values)
        return Insertion(added, score - earlier.nan_to_num(neginf=-self.offset), cell, finite)

    def _scorable(self, genotype: Tensor, fitness: Tensor, descriptor: Tensor) -> Tensor:
        if not len(genotype) == len(fitness) == len(descriptor) or descriptor.shape[1:] != self.descriptor.shape[1:]:
            shapes = ", ".join(str(tuple(each.shape)) for each in (genotype, fitness, descriptor))
            raise ValueError(f"Expected [rows, parameters], [rows], [rows, {len(self.cells.bounds)}]; got {shapes}.")
        return fitness.isfinite() & descriptor.isfinite().all(1) & genotype.sum(1).isfinite()

    def sample(self, count: int) -> Elites:
        """Copies of elites, drawn uniformly and with replacement."""
        return self.at(self.sample_cells(count))

    def sample_cells(self, count: int) -> Tensor:
        seen = self.filled.cumsum(0)
        nth = (torch.rand(count, device=seen.device, dtype=torch.float64) * seen[-1]).long()
        return torch.searchsorted(seen, nth, right=True)

    def at(self, cell: Tensor) -> Elites:
        return Elites(*(getattr(self, name).index_select(0, cell) for name in Elites._fields))

    def copy_from(self, other: Archive) -> None:
        """Of the genotypes, with merit as fitness. Rows that were never filled stay untouched, and take no memory."""
        cell = other.filled.nonzero()[:, 0]
        self.genotype.index_copy_(0, cell, other.genotype.index_select(0, cell))
        self.fitness.copy_(other.merit)
        self.descriptor.copy_(other.descriptor)

    def metrics(self) -> dict[str, float]:
        fitness = self.fitness[:-1][self.filled].double()
        shifted = fitness + self.offset
        return {
            "qd_score": float(shifted.clamp(min=0).sum()),
            "coverage": len(fitness) / self.cells.count,
            "max_fitness": float(fitness.max()) if len(fitness) else float("nan"),
            "share_at_zero": int((shifted <= 0).sum()) / max(1, len(fitness)),
        }

    def elites(self) -> dict[str, Tensor]:
        """The filled rows of each column, and their `cell`."""
        cell = self.filled.nonzero()[:, 0]
        return {"cell": cell} | {name: getattr(self, name)[cell] for name in COLUMNS}

    def get_extra_state(self) -> dict[str, Tensor]:
        return self.elites()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.fitness.fill_(-torch.inf)
        for name in COLUMNS:
            column = getattr(self, name)
            column[state["cell"].to(column.device)] = state[name].to(column.device)
