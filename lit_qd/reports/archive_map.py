"""An archive of any kind and number of axes, as tiles that can be seen along any two of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from lit_qd.reports.figures import CHOSEN, FITNESS_COLOURS, STAR, wrapped
from lit_qd.reports.paths import ends_are_descriptors, same_units
from lit_qd.reports.scene import MOST_STRETCH, Scene, Shape, boxes, scene_of
from lit_qd.runs.policies import Policies

SQUARES_A_SIDE = (8, 40)
"""The least and most that a CVT of over two axes is gathered into."""
MOST_PANELS = 9
NEARLY_SQUARE = 2
"""With no walls to keep in shape, a map that is longer than this for its width is easier to use stretched."""
HOLE_EDGE = "#6a9bc3"
WORST_SHARE = 0.02
"""This share of the tiles gets the darkest colour, so that a few crashes do not use up the scale."""


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    tiles: int
    whole: bool = False
    """Whether it takes whole numbers only, and so has a tile for each."""


@dataclass(frozen=True)
class ArchiveMap:
    """A row is an elite or, for a population, a cell that a member has reached."""

    policies: Policies
    axes: tuple[Axis, ...]
    place: np.ndarray  # [rows, axes]: the row's tile along each; or [rows, 1], an index into `outlines`
    outlines: list[np.ndarray]  # of a CVT's filled cells, if it has one or two axes: [corners, 2] in the unit square
    fitness: np.ndarray  # [rows]
    ground: Scene | None  # the walls and goals, if the descriptor is a position
    title: str

    def scene(self, across: int, up: int | None) -> Scene:
        x, y = self.axes[across], Axis("", 0, 1, 1) if up is None else self.axes[up]
        low, high = np.array([x.low, y.low]), np.array([x.high, y.high])
        scene = replace(self.ground or Scene(low, high, ("", "")), low=low, high=high, labels=(x.name, y.name))
        longest = MOST_STRETCH if scene.shapes else NEARLY_SQUARE * same_units(x.name, y.name)
        return replace(scene, to_scale=bool((high - low).max() < longest * (high - low).min()))

    def draw(self, figure: Figure, trials: Sequence[int] = (), chosen: int | None = None) -> None:
        """A panel for each two axes. `trials` are policies to number in order, and `chosen` is one to ring."""
        size = len(self.axes)
        pairs = [(min(axis, size - 2), min(axis + 1, size - 1)) for axis in range(0, size, 2)][:MOST_PANELS]
        columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
        rows = -(-len(pairs) // columns)
        figure.set_size_inches(
            max(6.4, 4 * columns + 1), 2.8 if size == 1 else max(5.4 if size == 2 else 4.6, 3.8 * rows)
        )
        panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(pairs))]
        views = [(0, None)] if size == 1 else list(pairs)
        tiles = [self._draw_view(panel, *view, trials, chosen) for panel, view in zip(panels, views, strict=True)]
        shown = np.concatenate([np.ma.masked_invalid(np.ma.asarray(each.get_array())).compressed() for each in tiles])
        scale = Normalize(np.quantile(shown, WORST_SHARE, method="lower"), shown.max())
        for each in tiles:
            each.set_norm(scale)
        label = "best fitness over the other axes" if size > 2 else "fitness"
        figure.colorbar(tiles[0], ax=panels, label=label, extend="min" if shown.min() < scale.vmin else "neither")
        figure.suptitle(self.title)
        if (entries := panels[0].get_legend_handles_labels())[0]:
            figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False)

    def _draw_view(
        self, panel: Axes, across: int, up: int | None, trials: Sequence[int], chosen: int | None
    ) -> Collection:
        scene = self.scene(across, up)
        tiles = self._draw_tiles(panel, scene, across, up)
        scene.draw(panel)
        panel.set(xlabel=wrapped(scene.labels[0]), ylabel=wrapped(scene.labels[1]))
        for ticks, axis in ((panel.xaxis, across), (panel.yaxis, up)):
            if axis is None:
                ticks.set_ticks([])
            elif self.axes[axis].whole:
                ticks.set_major_locator(MaxNLocator(integer=True))

        descriptor = self.policies.descriptor.numpy()
        heights = np.full(len(descriptor), 0.5) if up is None else descriptor[:, up]
        spots = np.stack([descriptor[:, across], heights], axis=1).clip(scene.low, scene.high)
        above: dict[str, Any] = {"zorder": 4, "clip_on": False, "ls": ""}
        if self.policies.has_best:
            best = self.policies.best_index()
            noun = self.policies.header.kind.removesuffix("s")
            label = f"best {'in training' if trials else 'overall'}: {noun} {best}"
            panel.plot(*spots[best], **STAR, **above, label=label)
        if trials:
            panel.plot(*spots[list(trials)].T, "o", ms=5, mfc="white", mec="black", **above, label="trials, in order")
        halo = [withStroke(linewidth=2.5, foreground="white")]
        for policy in dict.fromkeys(trials):
            turns = ", ".join(str(turn + 1) for turn, tried in enumerate(trials) if tried == policy)
            panel.annotate(turns, spots[policy], (5, 5), textcoords="offset points", path_effects=halo, zorder=5)
        if chosen is not None:
            panel.plot(*spots[chosen], "o", ms=16, mfc="none", mec=CHOSEN, mew=2.5, **above, label=f"chosen: {chosen}")
        return tiles

    def _draw_tiles(self, panel: Axes, scene: Scene, across: int, up: int | None) -> Collection:
        fitness = np.where(np.isfinite(self.fitness), self.fitness, np.nan)
        if self.outlines:
            best = np.full(len(self.outlines), np.nan)
            np.fmax.at(best, self.place[:, 0], fitness)
            polygons = [scene.low + corners * (scene.high - scene.low) for corners in self.outlines]
            return panel.add_collection(PolyCollection(polygons, array=best, cmap=FITNESS_COLOURS, ec="face", lw=0.2))
        sides = self.axes[across].tiles, 1 if up is None else self.axes[up].tiles
        best = np.full(sides, np.nan)
        np.fmax.at(best.ravel(), self.place[:, across] * sides[1] + (0 if up is None else self.place[:, up]), fitness)
        edges = (np.linspace(scene.low[way], scene.high[way], sides[way] + 1) for way in (0, 1))
        return panel.pcolormesh(*edges, best.T, cmap=FITNESS_COLOURS)


def axis_names(policies: Policies) -> tuple[str, ...]:
    """A task that names no axes may still have named the plane in which its episodes end."""
    if policies.header.descriptor_names or not ends_are_descriptors(policies):
        return policies.descriptor_names
    return tuple(f"final {label}" for label in scene_of(policies.header.layout, np.zeros((0, 2))).labels)


def archive_map(policies: Policies) -> ArchiveMap | None:
    """None for a run with no archive, or an empty one."""
    header, extras = policies.header, policies.extras
    if header.bounds is None or "archive_cell" not in extras or not extras["archive_fitness"].isfinite().any():
        return None
    cell, fitness = extras["archive_cell"].numpy(), extras["archive_fitness"].numpy()
    (low, high), size = np.array(header.bounds).T, len(header.bounds)
    if header.grid:
        sides, place = header.grid, np.stack(np.unravel_index(cell, header.grid), axis=1)
        count, centres = math.prod(sides), low + (place + 0.5) / sides * (high - low)
    else:
        centroids = extras["centroids"].double().numpy()
        count, centres = len(centroids), centroids[cell]
        sides = (int(np.clip(math.sqrt(count) / 2, *SQUARES_A_SIDE)),) * size
    spots = np.nan_to_num(policies.descriptor.double().numpy()) if header.kind == "elites" else centres
    if not header.grid:
        place = ((spots - low) / (high - low) * sides).clip(0, np.array(sides) - 1).astype(int)

    axes = list(map(Axis, axis_names(policies), low.tolist(), high.tolist(), sides, strict=True))
    for index in np.flatnonzero(_takes_whole_numbers(policies)):
        first, last = math.ceil(low[index]), math.floor(high[index])
        if 0 < last - first < (sides[index] if header.grid else count ** (1 / size)):
            axes[index] = Axis(axes[index].name, first - 0.5, last + 0.5, last - first + 1, whole=True)
            place[:, index] = spots[:, index].round().clip(first, last) - first

    outlines, scored = [], np.isfinite(fitness)
    if all(axis.whole for axis in axes) or (header.grid and any(axis.whole for axis in axes)):
        # Most of the archive's cells lie between whole numbers, where nothing can end.
        filled, count = len(np.unique(place[scored], axis=0)), math.prod(axis.tiles for axis in axes)
    else:
        filled = len(np.unique(cell[scored]))
        if not header.grid and size <= 2:
            axes = list(map(Axis, axis_names(policies), low.tolist(), high.tolist(), sides, strict=True))
            used, outline = np.unique(cell, return_inverse=True)
            place, outlines = outline[:, None], _voronoi_cells(used, (centroids - low) / (high - low))
    ground = _ground(header.layout) if ends_are_descriptors(policies) else None
    state = "filled" if header.kind == "elites" else "reached by members in training"
    title = f"{filled:,} of {count:,} cells {state}"
    return ArchiveMap(policies, tuple(axes), place, outlines, fitness, ground, title)


def _ground(layout: dict[str, Any]) -> Scene:
    """Holes are only outlined, since their fill would change the colour of the cells under them."""
    scene = scene_of(layout | {"holes": []}, np.zeros((0, 2)))
    holes = (Shape(boxes(*np.array(box, float)), "none", HOLE_EDGE, 2.5) for box in layout.get("holes", ()))
    return replace(scene, shapes=(*holes, *scene.shapes))


def _takes_whole_numbers(policies: Policies) -> np.ndarray:
    """`[axes]`. A few whole values prove nothing: they may be the bounds, or shares of 0 and 1."""
    if ends_are_descriptors(policies):
        paths = policies.paths.numpy()
        whole = not any((each % 1 > 0).any() for each in (paths[:, -1], paths))
        if whole and ("holes" in policies.header.layout or (paths != paths[:, :1]).any()):
            return np.ones(2, bool)
    values = (np.unique(column[np.isfinite(column)]) for column in policies.descriptor.numpy().T)
    return np.array([len(each) > 3 and not (each % 1).any() for each in values])


def _voronoi_cells(cell: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    """Mirror images in the unit square's four sides close the outer cells along those sides."""
    from scipy.spatial import Voronoi

    centres = np.pad(centres, ((0, 0), (0, 2 - centres.shape[1])), constant_values=0.5)  # one axis is a strip
    mirrors = [((-1, 1), (0, 0)), ((-1, 1), (2, 0)), ((1, -1), (0, 0)), ((1, -1), (0, 2))]
    diagram = Voronoi(np.concatenate([centres, *(centres * flip + shift for flip, shift in mirrors)]))
    return [diagram.vertices[diagram.regions[region]] for region in diagram.point_region[cell]]
