"""An archive of any kind and number of axes, flattened to coloured polygons."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from lit_qd.reports.figures import FITNESS_COLOURS
from lit_qd.reports.scene import Scene, Shape, boxes, scene_of
from lit_qd.runs.policies import Policies

MARK_SIZE = 0.008
"""Half the side of the square that stands for a CVT cell of over two axes, as a share of the bounds."""


@dataclass(frozen=True)
class ArchiveMap:
    scene: Scene
    polygons: list[np.ndarray]  # for each filled cell, or each labelled elite's, [corners, 2]
    fitness: np.ndarray  # [filled cells]
    title: str
    one_axis: bool

    @property
    def order(self) -> np.ndarray:
        """From the worst cell to the best, so that where cells overlap the best is on top."""
        order = self.fitness.argsort(kind="stable")
        return order[np.isfinite(self.fitness[order])]

    def draw(self, figure: Figure) -> None:
        axes, order = figure.add_subplot(title=self.title), self.order
        polygons = [self.polygons[index] for index in order]
        cells = PolyCollection(polygons, array=self.fitness[order], cmap=FITNESS_COLOURS, ec="face", lw=0.2)
        figure.colorbar(axes.add_collection(cells), label="fitness")
        self.scene.draw(axes)
        if self.one_axis:
            axes.set_yticks([])
            figure.set_figheight(2.4)


def archive_map(policies: Policies) -> ArchiveMap | None:
    """None for a run with no archive, or an empty one."""
    header, extras = policies.header, policies.extras
    if header.bounds is None or not len(extras.get("archive_cell", ())):
        return None
    cell, size = extras["archive_cell"].numpy(), len(header.bounds)
    # A single axis is drawn as a strip.
    low, high = np.array([*header.bounds, (0.0, 1.0)][:2]).T
    labels = ("descriptor 0", "descriptor 1" if size > 1 else "")
    scene, note = Scene(low, high, labels), ""
    if header.descriptor_is_position:
        scene = scene_of(header.layout, np.array([low, high]), margin=0.005)

    if header.grid:
        count, unit = math.prod(header.grid), _grid_cells(cell, header.grid)
        if size > 2:
            scene = Scene(low, high, _nested_labels(size), _tile_edges(header.grid, low, high))
    else:
        centroids = np.pad(extras["centroids"].double().numpy(), ((0, 0), (0, 1)), constant_values=0.5)
        count, centres = len(centroids), (centroids[:, :2] - low) / (high - low)
        if size > 2:
            unit, note = list(boxes(centres[cell] - MARK_SIZE, centres[cell] + MARK_SIZE)), f", on 2 of {size} axes"
        else:
            unit = _voronoi_cells(cell, centres)
    return ArchiveMap(
        scene,
        polygons=[low + corners * (high - low) for corners in unit],
        fitness=extras["archive_fitness"].numpy(),
        title=f"{len(np.unique(cell)):,} of {count:,} cells filled{note}",
        one_axis=size == 1,
    )


def _grid_cells(cell: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """In the unit square. Axes 0 and 1 pick a tile, axes 2 and 3 a tile within it, and so on."""
    shape = (*shape, 1)
    index = np.unravel_index(cell, shape)
    place = np.stack([np.ravel_multi_index(index[way::2], shape[way::2]) for way in (0, 1)], axis=-1)
    sides = np.array([math.prod(shape[way::2]) for way in (0, 1)])
    return list(boxes(place / sides, (place + 1) / sides))


def _nested_labels(size: int) -> tuple[str, str]:
    x, y = (" › ".join(f"descriptor {axis}" for axis in range(way, size, 2)) for way in (0, 1))  # noqa: RUF001
    return x, y


def _tile_edges(shape: tuple[int, ...], low: np.ndarray, high: np.ndarray) -> tuple[Shape, ...]:
    xs, ys = (np.linspace(low[way], high[way], shape[way] + 1) for way in (0, 1))
    lines = [[(x, low[1]), (x, high[1])] for x in xs] + [[(low[0], y), (high[0], y)] for y in ys]
    return tuple(Shape(np.array(line), "none", "#999999", 0.6) for line in lines)


def _voronoi_cells(cell: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    """Mirror images in the unit square's four sides close the outer cells along those sides."""
    from scipy.spatial import Voronoi

    mirrors = [((-1, 1), (0, 0)), ((-1, 1), (2, 0)), ((1, -1), (0, 0)), ((1, -1), (0, 2))]
    diagram = Voronoi(np.concatenate([centres, *(centres * flip + shift for flip, shift in mirrors)]))
    return [diagram.vertices[diagram.regions[region]] for region in diagram.point_region[cell]]
