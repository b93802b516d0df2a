"""report.html: one file, with its pictures, style and script inside."""

import base64
import shlex
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader

from lit_qd.reports.archive_map import ArchiveMap
from lit_qd.reports.figures import FITNESS_COLOURS, colour
from lit_qd.reports.plots import member_paths
from lit_qd.reports.scene import Scene, scene_of
from lit_qd.reports.tables import SCORES, number, without_lucky_best
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config

WIDTH = 1000
MOST_CELLS = 10_000
"""A larger archive shows its best cells, so that the page stays small."""


class View:
    """A scene in an SVG's whole-number coordinates."""

    def __init__(self, scene: Scene, height: int = 750) -> None:
        self.scene, span = scene, scene.high - scene.low
        self.size = np.array([WIDTH, round(WIDTH * span[1] / span[0]) if scene.to_scale else height])

    def points(self, positions: np.ndarray) -> str:
        """`[points, 2]` as an SVG `points` attribute."""
        unit = (positions[np.isfinite(positions).all(1)] - self.scene.low) / (self.scene.high - self.scene.low)
        if not self.scene.y_down:
            unit[:, 1] = 1 - unit[:, 1]
        return " ".join(map(str, (unit * self.size).round().astype(int).ravel().tolist()))


def page(
    folder: RunFolder,
    config: Config,
    summary: dict[str, Any],
    policies: Policies,
    cells: ArchiveMap | None,
    pictures: dict[str, Path],
) -> str:
    elites = policies.header.kind == "elites"
    shown = cells.order[-MOST_CELLS:].tolist() if elites and cells else list(range(len(policies)))
    if policies.has_best and policies.best_index() not in shown:
        shown.append(policies.best_index())
    paths = policies.paths.numpy() if elites else member_paths(policies)
    world = View(scene_of(policies.header.layout, paths[shown]))
    labels, routes = dict(zip(shown, policies.labels(shown), strict=True)), policies.header.routes
    entries = {
        index: {
            "fitness": labels[index].fitness_text,
            "descriptor": labels[index].descriptor_text,
            "evidence": labels[index].evidence,
            "route": (routes[index] or "missed the goal") if routes else "",
            "path": world.points(paths[index]),
        }
        for index in shown
    }
    environment = Environment(loader=PackageLoader("lit_qd.reports", "."), autoescape=True, trim_blocks=True)
    environment.filters["number"] = number
    return environment.get_template("page.html").render(
        name=folder.path.resolve().name,
        config=config,
        config_text=config.as_yaml(),
        finished=folder.finished,
        summary=summary,
        headline=[
            name for name in (*SCORES, "evaluations", "env_steps", "seconds") if name in without_lucky_best(summary)
        ],
        archive=_clickable(cells, shown) if elites and cells else None,
        world=world,
        colour=colour,
        data={
            "noun": "Elite" if elites else "Member",
            "policies": entries,
            "best": policies.best_index() if policies.has_best else None,
            "run": shlex.quote(str(folder.path.resolve())),
        },
        pictures={name: base64.b64encode(path.read_bytes()).decode() for name, path in pictures.items()},
    )


def _clickable(cells: ArchiveMap, shown: list[int]) -> dict[str, Any]:
    fitness, palette = cells.fitness[shown], matplotlib.colormaps[FITNESS_COLOURS]
    colours = map(matplotlib.colors.to_hex, palette(matplotlib.colors.Normalize()(fitness)))
    view = View(cells.scene, height=150 if cells.one_axis else WIDTH)
    return {
        "view": view,
        "cells": [(i, view.points(cells.polygons[i]), fill) for i, fill in zip(shown, colours, strict=True)],
        "title": cells.title + f"; the best {len(shown):,} are shown" * (len(shown) < len(cells.order)),
        "range": (float(fitness.min()), float(fitness.max())),
        "scale": ", ".join(map(matplotlib.colors.to_hex, palette(np.linspace(0, 1, 9)))),
    }
