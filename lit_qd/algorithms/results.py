"""Describes an algorithm's policies and archive for the policies file."""

from typing import Literal

from torch import Tensor

from lit_qd.networks.actor import Actor
from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Grid, Voronoi
from lit_qd.runs.policies import Header
from lit_qd.tasks.base import Task


def header(
    kind: Literal["elites", "members"], task: Task, actor: Actor, archive: Archive | None, routes: tuple[str, ...] = ()
) -> Header:
    return Header(
        kind=kind,
        mlp=actor.mlp,
        observations=task.observations,
        actions=task.actions,
        layout=task.layout(),
        bounds=task.descriptor_bounds,
        descriptor_is_position=task.descriptor_reduce == "final" and len(task.descriptor_bounds or ()) == 2,
        grid=archive.cells.shape if archive is not None and isinstance(archive.cells, Grid) else None,
        routes=routes,
    )


def archive_extras(archive: Archive) -> dict[str, Tensor]:
    cells, cell = archive.cells, archive.filled.nonzero()[:, 0]
    extras = {"archive_cell": cell, "archive_fitness": archive.fitness[cell]}
    if isinstance(cells, Voronoi):
        extras["centroids"] = (cells.low + cells.centroids * (cells.high - cells.low)).float()
    return extras
