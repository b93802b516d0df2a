"""Ways to cut a descriptor box into cells."""

import math

import torch
from torch import Tensor, nn

from lit_qd.errors import InputError
from lit_qd.memory import require_memory
from lit_qd.settings.qd import GRID_SIDE, ArchiveSettings

Bounds = tuple[tuple[float, float], ...]

EDGE_SLACK = 1e-10
"""Of a cell's width, for float64's own rounding."""


class Cells(nn.Module):
    """Called on descriptors `[rows, descriptor_size]`, gives each one's cell. Outside the box, the edge cell."""

    low: Tensor
    high: Tensor

    def __init__(self, bounds: Bounds, count: int) -> None:
        super().__init__()
        self.bounds, self.count = bounds, count
        low, high = torch.tensor(bounds, dtype=torch.float64).T.contiguous()
        self.register_buffer("low", low, persistent=False)
        self.register_buffer("high", high, persistent=False)

    def outside(self, descriptor: Tensor) -> Tensor:
        return ((descriptor < self.low.float()) | (descriptor > self.high.float())).any(-1)

    def unit(self, descriptor: Tensor) -> Tensor:
        return ((descriptor - self.low) / (self.high - self.low)).nan_to_num(0).clamp(0, 1)


class Grid(Cells):
    sides: Tensor
    strides: Tensor

    def __init__(self, bounds: Bounds, shape: tuple[int, ...]) -> None:
        require_memory(math.prod(shape), f"A grid of {math.prod(shape):,} cells", "`archive.shape`", brief=True)
        super().__init__(bounds, math.prod(shape))
        self.shape = shape
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.register_buffer("sides", torch.tensor(shape), persistent=False)
        self.register_buffer("strides", torch.tensor(strides), persistent=False)

    def forward(self, descriptor: Tensor) -> Tensor:
        index = (self.unit(descriptor) * self.sides + EDGE_SLACK).long()
        # A share such as 7/50 lies on an edge, though its float32 may be just under it.
        next_edge = self.low + (self.high - self.low) * (index + 1) / self.sides
        index = torch.minimum(index + (descriptor >= next_edge.to(descriptor.dtype)), self.sides - 1)
        return (index * self.strides).sum(-1)


class Voronoi(Cells):
    """A centroidal Voronoi tessellation of the box, scaled to a unit cube. Every run gets the same one."""

    SAMPLES_PER_CELL = 20
    centroids: Tensor

    def __init__(self, bounds: Bounds, count: int) -> None:
        from scipy.spatial import KDTree

        samples = self.SAMPLES_PER_CELL * count
        require_memory(4 * samples * len(bounds), f"A CVT of {count:,} cells", "`archive.cells`", brief=True)
        super().__init__(bounds, count)
        points = torch.rand(samples, len(bounds), generator=torch.Generator().manual_seed(0), dtype=torch.float64)
        centroids = points[:count].clone()
        # Lloyd's k-means, with a tree: scipy's own compares every point with every centroid.
        for _ in range(10):
            cell = torch.from_numpy(KDTree(centroids.numpy()).query(points.numpy())[1])
            centroids.scatter_reduce_(0, cell.unsqueeze(1).expand_as(points), points, "mean", include_self=False)
        self.register_buffer("centroids", centroids)

    def forward(self, descriptor: Tensor) -> Tensor:
        return torch.cdist(self.unit(descriptor), self.centroids).argmin(-1)


def make_cells(settings: ArchiveSettings, bounds: Bounds) -> Cells:
    if settings.kind == "cvt" or (settings.kind == "auto" and settings.shape is None and len(bounds) > 2):
        return Voronoi(bounds, settings.cells)
    shape = settings.shape or (GRID_SIDE,) * len(bounds)
    if len(shape) != len(bounds):
        raise InputError(f"archive.shape has {len(shape)} axes, but the task's descriptor has {len(bounds)}.")
    return Grid(bounds, shape)
