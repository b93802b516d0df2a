"""report.html: one file, with its data, style and script inside. The script, in web/, does the drawing."""

import base64
import zlib
from pathlib import PurePath
from typing import Any

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader

from lit_qd.networks.label import Label
from lit_qd.reports.archive_map import WORST_SHARE, ArchiveMap, axis_names
from lit_qd.reports.charts import STEPS, Chart
from lit_qd.reports.figures import CHOSEN, FITNESS_COLOURS, colour
from lit_qd.reports.meanings import meaning
from lit_qd.reports.paths import Paths
from lit_qd.reports.plots import best_first
from lit_qd.reports.scene import Scene
from lit_qd.reports.tables import SCORES, number, without_lucky_best
from lit_qd.runs.policies import Policies
from lit_qd.settings.config import Config
from lit_qd.settings.tasks import PythonSettings

PATH_STEPS = 2000
"""A path's points are rounded to this many steps across their view."""
MOST_CURVE_POINTS = 400
MEMBER_SCORES = ("return_forward", "return_backward")
MARKS = {"walls": "Walls are black.", "goals": "The red box is the goal.", "holes": "Blue squares are holes."}


def page(
    config: Config,
    summary: dict[str, Any],
    finished: bool,
    policies: Policies,
    cells: ArchiveMap | None,
    paths: Paths | None,
    charts: dict[str, list[Chart]],
) -> str:
    header, every_chart = policies.header, [chart for group in charts.values() for chart in group]
    environment = Environment(loader=PackageLoader("lit_qd.reports", "web"), autoescape=True, trim_blocks=True)
    environment.filters |= {"number": number, "meaning": meaning}
    return environment.get_template("page.html").render(
        title=_title(config),
        config=config,
        finished=finished,
        summary=summary,
        headline=_headline(summary, policies, cells),
        count=len(policies),
        elites=header.kind == "elites",
        basis=header.basis,
        memory=header.memory,
        renders=not (isinstance(config.task, PythonSettings) or getattr(config.task, "given", None)),
        raced=header.best is not None,
        cells=cells,
        paths=paths,
        charts=every_chart,
        marks=" ".join(text for name, text in MARKS.items() if header.layout.get(name)),
        chosen_colour=CHOSEN,
        data={
            "policies": _policies(policies),
            "wayName": "way" if getattr(config.task, "way", None) else "route",
            "trust": bool(config.user_code),
            "map": cells and _map(cells),
            "paths": paths and _paths(paths),
            "charts": list(map(_chart, every_chart)),
        },
    )


def _title(config: Config) -> str:
    task = config.task.model_dump()
    name = task.get("id") or task.get("factory") or task.get("given") or PurePath(task.get("xml") or task["name"]).name
    algorithm = getattr(config.algorithm, "factory", None) or config.algorithm.name
    learner = f" with {config.learner.name}" if config.learner else ""
    return f"{algorithm}{learner} on {name}"


def _headline(summary: dict[str, Any], policies: Policies, cells: ArchiveMap | None) -> dict[str, Any]:
    """Only figures that are true of the saved policies. A stopped run's last row may be later than they are."""
    scores, members = without_lucky_best(summary), policies.header.kind == "members"
    best = float(policies.fitness[policies.best_index()]) if policies.has_best else None
    scores |= dict.fromkeys(scores.keys() & {"max_fitness", "corrected_max_fitness", "return_best"}, best)
    if "return_mean" in scores:
        scores["return_mean"] = float(policies.fitness.nanmean())
    hidden = {name.removeprefix("corrected_") for name in scores if name.startswith("corrected_")}
    if "routes" in scores:
        hidden.add("ways")  # the same count
    if members:
        hidden |= {"qd_score", "coverage", "max_fitness"}
    if cells and any(axis.whole for axis in cells.axes):
        hidden |= {"coverage", "corrected_coverage"}
    names = (*SCORES, "evaluations", "env_steps", "seconds")
    return {name: scores[name] for name in names if scores.get(name) is not None and name not in hidden}


def _packed(values: Any, dtype: str = "<f4") -> str:
    """For a typed array in the script."""
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def _policies(policies: Policies) -> dict[str, Any]:
    header, members = policies.header, policies.header.kind == "members"
    counts, rows = np.unique(policies.episodes.numpy(), return_inverse=True)
    spreads = {"fitnessStd": policies.fitness_std, "descriptorStd": policies.descriptor_std}
    return {
        "members": members,
        "names": axis_names(policies),
        "ranked": _packed(best_first(policies), "<u4"),
        "fitness": _packed(policies.fitness.numpy()),
        "descriptor": _packed(policies.descriptor.numpy()),
        **{name: _packed(values.numpy() if header.basis == "fresh" else ()) for name, values in spreads.items()},
        "evidence": [Label(episodes=count, basis=header.basis).evidence for count in counts.tolist()],
        "evidenceOf": _packed(rows if len(counts) > 1 else (), "<u2"),
        "routes": header.routes,
        "scores": {name: _packed(policies.extras[name].numpy()) for name in MEMBER_SCORES if name in policies.extras},
        "colours": [colour(member) for member in range(len(policies) * members)],
    }


def _scene(scene: Scene) -> dict[str, Any]:
    return {
        "low": scene.low.tolist(),
        "high": scene.high.tolist(),
        "labels": scene.labels,
        "shapes": [shape._asdict() | {"corners": shape.corners.tolist()} for shape in scene.shapes],
        "yDown": scene.y_down,
        "toScale": bool(scene.to_scale),
    }


def _map(cells: ArchiveMap) -> dict[str, Any]:
    elites = cells.policies.header.kind == "elites"
    outlines = cells.outlines * elites
    palette = matplotlib.colormaps[FITNESS_COLOURS](np.linspace(0, 1, 64))
    return {
        "axes": [axis._asdict() for axis in cells.axes],
        "plane": _scene(cells.scene(0, 1)) if len(cells.axes) == 2 else None,
        "place": _packed(cells.place if elites else (), "<u4"),
        "corners": _packed((np.concatenate(outlines).clip(0, 1) * 65535).round() if outlines else (), "<u2"),
        "cornerEnds": _packed(np.cumsum([0, *map(len, outlines)]), "<u4"),
        "palette": list(map(matplotlib.colors.to_hex, palette)),
        "worstShare": WORST_SHARE,
    }


def _paths(paths: Paths) -> dict[str, Any]:
    """Paths are most of the page. As small differences, with their high bytes apart, they deflate well."""
    scene = paths.scene
    low, span = scene.low.astype(np.float32), (scene.high - scene.low).astype(np.float32)
    steps = np.nan_to_num((paths.points - low) / span * PATH_STEPS, nan=-1, posinf=-1, neginf=-1).round().astype("<i2")
    changes = np.diff(steps, axis=1, prepend=np.int16(0)).ravel() + np.int16(128)
    blocks = changes.view(np.uint8).reshape(-1, 2).T.tobytes() + paths.joined.tobytes()
    return {
        "scene": _scene(scene) | {"whole": [paths.squares] * 2},
        "traced": paths.traced,
        "samples": paths.points.shape[1],
        "steps": PATH_STEPS,
        "deflated": base64.b64encode(zlib.compress(blocks, 1)).decode(),
    }


def _chart(chart: Chart) -> dict[str, Any]:
    series = []
    for each in chart.series:
        points = each.points
        if chart.scene.labels[0] == STEPS and len(points) > MOST_CURVE_POINTS:
            points = points[np.linspace(0, len(points) - 1, MOST_CURVE_POINTS).round().astype(int)]
        series.append(each._asdict() | {"points": _packed(points)})
    return {"scene": _scene(chart.scene), "series": series}
