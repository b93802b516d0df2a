"""Archives whose right picture is known, laid over a real run's files."""

from dataclasses import replace

import torch

import lit_qd
from lit_qd.qd.cells import Voronoi


def with_archive(policies, cells, descriptor, fitness, paths=None, **header):
    """An elite for each row of `descriptor`. By default each walks straight to (1, 1) from the origin."""
    count, extras = len(descriptor), {"archive_cell": cells(descriptor), "archive_fitness": fitness}
    if isinstance(cells, Voronoi):
        extras["centroids"] = (cells.low + cells.centroids * (cells.high - cells.low)).float()
    plain = {"descriptor_is_position": False, "descriptor_names": (), "layout": {}, "best": None, "basis": "exact"}
    about = plain | {"bounds": cells.bounds, "grid": getattr(cells, "shape", None)} | header
    return replace(
        policies,
        header=policies.header.model_copy(update=about),
        weights=policies.weights[:1].expand(count, -1),
        fitness=fitness,
        descriptor=descriptor,
        fitness_std=torch.zeros(count),
        descriptor_std=torch.zeros_like(descriptor),
        episodes=torch.ones(count, dtype=torch.int64),
        paths=torch.linspace(0, 1, 51)[:, None].expand(count, -1, 2) if paths is None else paths,
        extras=extras,
    )


def scattered(cells, count):
    return (cells.low + torch.rand(count, len(cells.bounds)) * (cells.high - cells.low)).float()


def put_archive(folder, *arguments, **header):
    policies = with_archive(lit_qd.load(folder), *arguments, **header)
    policies.save(folder / "policies.safetensors")
    return policies
