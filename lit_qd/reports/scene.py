"""A task's layout as plain shapes, which pictures, videos and the page all draw."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

MARGIN = 0.03
MOST_STRETCH = 5
"""Beyond this ratio of its sides, a view is no longer drawn to scale."""


class Shape(NamedTuple):
    corners: np.ndarray  # [corners, 2]
    fill: str
    edge: str
    width: float


@dataclass(frozen=True)
class Scene:
    low: np.ndarray  # [2]
    high: np.ndarray  # [2]
    labels: tuple[str, str]
    shapes: tuple[Shape, ...] = ()
    y_down: bool = False
    to_scale: bool = False

    def draw(self, axes: Axes) -> None:
        for shape in self.shapes:
            axes.add_patch(Polygon(shape.corners, fc=shape.fill, ec=shape.edge, lw=shape.width, zorder=2))
        (left, bottom), (right, top) = self.low, self.high
        axes.set(xlim=(left, right), ylim=(top, bottom) if self.y_down else (bottom, top))
        axes.set(xlabel=self.labels[0], ylabel=self.labels[1], aspect="equal" if self.to_scale else "auto")


def boxes(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Opposite corners, `[..., 2]` each -> all four, `[..., 4, 2]`."""
    takes_high = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], bool)
    return np.where(takes_high, high[..., None, :], low[..., None, :])


def scene_of(layout: dict[str, Any], points: np.ndarray, margin: float = MARGIN) -> Scene:
    """A view that holds the layout and `points`, `[..., 2]`."""
    shapes = [
        Shape(boxes(*np.array(box, float)), fill, edge, width)
        for name, fill, edge, width in (
            ("arena", "none", "#999999", 0.8),
            ("holes", "#6a9bc38c", "#ffffff", 1.0),
            ("goals", "none", "#d62728", 2.0),
        )
        for box in layout.get(name, ())
    ]
    shapes += [_wall(np.array(ends, float), layout.get("wall_width", 0.0)) for ends in layout.get("walls", ())]
    held = np.concatenate([points.reshape(-1, 2), *(shape.corners for shape in shapes)])
    held = held[np.isfinite(held).all(1)]
    low, high = (held.min(0), held.max(0)) if len(held) else (np.zeros(2), np.zeros(2))
    padding = np.where(high > low, margin * (high - low), 1.0)
    span = high - low + 2 * padding
    return Scene(
        low - padding,
        high + padding,
        labels=(str(layout.get("x_label", "x")), str(layout.get("y_label", "y"))),
        shapes=tuple(shapes),
        y_down=layout.get("y_axis") == "down",
        to_scale=bool(shapes) and span.max() < MOST_STRETCH * span.min(),
    )


def _wall(ends: np.ndarray, width: float) -> Shape:
    """A wall reaches half its width beyond its axis, `[2, 2]`, on every side."""
    angle = np.arctan2(*(ends[1] - ends[0])[::-1])
    along = width / 2 * np.array([np.cos(angle), np.sin(angle)])
    across = along[::-1] * (-1, 1)
    first, last = ends[0] - along, ends[1] + along
    corners = np.array([first - across, last - across, last + across, first + across])
    return Shape(corners, "#222222", "#222222", 0.5 if width else 3.0)
