"""What makes QD-scores comparable between runs, and honest on noisy tasks."""

import torch
from torch import Tensor

from lit_qd.qd.archive import Archive
from lit_qd.qd.cells import Cells


def finite_mean(values: Tensor, fitness: Tensor) -> Tensor:
    """Over each policy's episodes that did not fail: `[policies, episodes, ...]` -> `[policies, ...]`."""
    kept = fitness.isfinite().view(*fitness.shape, *[1] * (values.ndim - 2)) & values.isfinite()
    return values.where(kept, torch.nan).nanmean(1)


def corrected_metrics(cells: Cells, offset: float, fitness: Tensor, descriptor: Tensor) -> dict[str, float]:
    """The metrics of an archive filled afresh with replayed scores, which luck no longer flatters."""
    archive = Archive(cells, 0, offset).to(fitness.device)
    archive.add(fitness.new_zeros(len(fitness), 0), fitness, descriptor)
    metrics = archive.metrics()
    return {f"corrected_{name}": metrics[name] for name in ("qd_score", "coverage", "max_fitness")}


def novelty(descriptor: Tensor, known: Tensor, neighbours: int) -> Tensor:
    """Mean distance to the nearest known descriptors: `[rows, size]`, `[known, size]` -> `[rows]`."""
    distance = torch.cdist(descriptor, known, compute_mode="donot_use_mm_for_euclid_dist")
    return distance.topk(min(neighbours, len(known)), largest=False).values.mean(-1)
