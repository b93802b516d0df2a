"""Policies' saved paths, and a truthful way to draw them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lit_qd.reports.scene import Scene, scene_of
from lit_qd.runs.policies import Policies
from lit_qd.settings.descriptor import DescriptorSettings

FALSE_START = 2
"""If nearly all paths leave 0 by a jump this many times their longest later one, none really was there."""
WIDEST = 2.5
"""The most that one side of a view to scale exceeds the other. The shorter is padded."""
FLATTEST = 20
"""Paths this many times longer than wide would be one line to scale, so they are drawn against time."""


@dataclass(frozen=True)
class Paths:
    points: np.ndarray  # [policies, samples, 2]
    joined: np.ndarray  # [policies, samples - 1]: whether a straight line to the next sample could have been walked
    scene: Scene
    traced: tuple[int, ...] = ()
    """If the points make no map: the coordinates to draw against time instead."""
    squares: bool = False
    """Whether they move from square to square of a board."""

    def line(self, policy: int) -> np.ndarray:
        """`[points, 2]`, with NaN in each gap."""
        return np.insert(self.points[policy], np.flatnonzero(~self.joined[policy]) + 1, np.nan, axis=0)

    @property
    def note(self) -> str:
        samples = f"One episode, at {self.points.shape[1]} evenly spaced steps."
        if self.traced:
            return samples
        gaps = " At a gap, a straight line would cut a corner." * (bool(self.scene.shapes) and not self.joined.all())
        return f"{samples} It starts at the ring and ends at the dot.{gaps}"


def paths_of(policies: Policies, source: DescriptorSettings | None) -> Paths | None:
    """None if there is nothing to see. `source` is the descriptor whose inputs the points are, if they are any's."""
    points, layout = policies.paths.numpy(), policies.header.layout
    if not np.isfinite(points).any():
        return None
    if source and (source.info or source.function):
        points = _without_false_starts(points)
    finite = np.isfinite(points[..., 0]) & np.isfinite(points[..., 1])
    scene, joined = scene_of(layout, points), finite[:, 1:] & finite[:, :-1]
    if ends_are_descriptors(policies) and (names := policies.header.descriptor_names):
        scene = replace(scene, labels=(names[0].removeprefix("final "), names[1].removeprefix("final ")))
    if not scene.shapes:
        # A few samples of a flag, such as a foot's contact, show only when they happened to be taken.
        measured = tuple(axis for axis in (0, 1) if (finite & (points[..., axis] != (points[..., axis] > 0))).any())
        if not measured:
            return None
        span = scene.high - scene.low
        flat = same_units(*scene.labels) and span.max() > FLATTEST * span.min()
        if (source and source.reduce == "mean") or flat or len(measured) == 1:
            return Paths(points, joined, scene, measured)
    joined &= ~_through_walls(points, layout)
    if squares := "holes" in layout and not (points % 1 > 0).any():
        joined &= (np.diff(points, axis=1) == 0).any(-1)
        if policies.header.kind == "members" and len(points) > 1:
            # Members share squares, so each is shifted into its own lane.
            points = points + np.linspace(-0.25, 0.25, len(points), dtype=points.dtype)[:, None, None]
    return Paths(points, joined, true_to_scale(scene), squares=squares)


def ends_are_descriptors(policies: Policies) -> bool:
    """Whether descriptors and paths share a plane. Two final numbers need not be the two that are drawn."""
    header = policies.header
    if not header.descriptor_is_position or policies.descriptor.shape[1] != 2:
        return False
    unknown = np.inf if header.kind == "members" else 0.0  # an unlabelled elite has only its path's episode
    slack = 4 * policies.descriptor_std.nan_to_num(unknown) + 1e-4 * policies.descriptor.abs() + 1e-12
    return bool(((policies.paths[:, -1] - policies.descriptor).abs() > slack).any(1).float().mean() < 0.5)


def same_units(first: str, second: str) -> bool:
    """Going by two labels: "east (m)" and "north (m)", or "x_position" and "y_position"."""
    units = [re.findall(r"[(\[]([^\d()\[\]][^()\[\]]*)[)\]]$", label) for label in (first, second)]
    stems = [re.sub(r"(?i)(?<![a-z])[xyz](?![a-z])", "x", label) for label in (first, second)]
    return bool(units[0] and units[0] == units[1]) or stems[0] == stems[1]


def true_to_scale(scene: Scene) -> Scene:
    """Gives both axes one scale, if they measure the same thing."""
    if not (scene.shapes or same_units(*scene.labels)):
        return scene
    span = scene.high - scene.low
    padding = (span.max() / WIDEST - span).clip(0) / 2
    return replace(scene, low=scene.low - padding, high=scene.high + padding, to_scale=True)


def _without_false_starts(points: np.ndarray) -> np.ndarray:
    """An environment whose `reset` gives no info is recorded at 0 until its first step, however far off it starts."""
    for axis in (0, 1):
        some = np.nan_to_num(points[:: 1 + len(points) // 100, :, axis])
        hops = np.abs(np.diff(some, axis=1))
        unmoved = np.logical_and.accumulate(some == 0, axis=1)[:, :-1]
        first, later = (hops * unmoved).max(1), (hops * ~unmoved).max(1)
        if np.mean(first > FALSE_START * later) > 0.9 and later.any():
            points = points.copy()
            points[np.logical_and.accumulate(points[..., axis] == 0, axis=1)] = np.nan
    return points


def _through_walls(points: np.ndarray, layout: dict[str, Any]) -> np.ndarray:
    """`[policies, samples - 1]`. Whatever passes through a thick wall crosses one of its diagonals."""
    walls = scene_of({name: layout[name] for name in ("walls", "wall_width") if name in layout}, points[:0]).shapes
    through = np.zeros((len(points), points.shape[1] - 1), bool)
    for wall in walls:
        for first, last in np.unique([wall.corners[[0, 2]], wall.corners[[3, 1]]], axis=0):
            side = _is_left(points, first, last)
            policy, sample = np.nonzero(side[:, 1:] != side[:, :-1])
            here, there = points[policy, sample], points[policy, sample + 1]
            through[policy, sample] |= _is_left(first, here, there) != _is_left(last, here, there)
    return through


def _is_left(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Of the line from `start` to `end`: `[..., 2]` each -> `[...]`."""
    (x, y), (x0, y0), (x1, y1) = ((each[..., 0], each[..., 1]) for each in (point, start, end))
    return (x1 - x0) * (y - y0) > (y1 - y0) * (x - x0)
