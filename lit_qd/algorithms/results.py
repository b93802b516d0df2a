"""Describes an algorithm's policies and archive for the policies file."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from lit_qd.networks.actor import Actor
from lit_qd.networks.label import Basis
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.qd.labelling import Labels
from lit_qd.runs.policies import Header, Policies
from lit_qd.tasks.base import Task, is_built_in


class Scored(NamedTuple):
    """Labels, and what they rest on."""

    labels: Labels
    basis: Basis
    best: int | None = None

    @classmethod
    def in_training(cls, task: Task, fitness: Tensor, descriptor: Tensor, path: Tensor, episodes: int = 1) -> Scored:
        spreads = (torch.full_like(each, torch.nan if task.noisy else 0) for each in (fitness, descriptor))
        labels = Labels._make([fitness, descriptor, *spreads, torch.full((len(fitness),), episodes), path])
        return cls(labels, "provisional" if task.noisy else "exact")


def may_be_noisy(task: Task) -> bool:
    """A few episodes before training can miss noise that is rare, or that only trained policies meet."""
    return task.noisy or not is_built_in(task)


def policies_of(
    kind: Literal["elites", "members"],
    task: Task,
    actor: Actor,
    weights: Tensor,
    scored: Scored,
    archive: Archive | None,
    routes: tuple[str, ...] = (),
) -> Policies:
    header = Header(
        kind=kind,
        mlp=actor.mlp,
        observations=task.observations,
        actions=task.actions,
        layout=task.layout(),
        bounds=task.descriptor_bounds,
        descriptor_names=task.descriptor_names,
        descriptor_is_position=task.descriptor_is_position,
        grid=archive.cells.shape if archive is not None and isinstance(archive.cells, Grid) else None,
        routes=routes,
        basis=scored.basis,
        best=scored.best,
    )
    columns = {name: column.cpu() for name, column in scored.labels._asdict().items()}
    extras = {} if archive is None else _archive_extras(archive)
    return Policies(header, actor.on_raw(weights).cpu(), **columns, extras=extras)


def _archive_extras(archive: Archive) -> dict[str, Tensor]:
    cells, cell = archive.cells, archive.filled.nonzero()[:, 0]
    extras = {"archive_cell": cell, "archive_fitness": archive.fitness[cell]}
    if isinstance(cells, Voronoi):
        extras["centroids"] = (cells.low + cells.centroids * (cells.high - cells.low)).float()
    return extras
