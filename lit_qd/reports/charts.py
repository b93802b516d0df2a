"""How a run's training went, as plain lines and dots. The pictures and the page both draw them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lit_qd.reports.archive_map import axis_names
from lit_qd.reports.figures import GREY, colour
from lit_qd.reports.meanings import meaning
from lit_qd.reports.paths import ends_are_descriptors, true_to_scale
from lit_qd.reports.scene import Scene, scene_of
from lit_qd.runs.metrics import Row
from lit_qd.runs.policies import Policies

ARCHIVE_CURVES = (("qd_score",), ("coverage",), ("max_fitness",))
POPULATION_CURVES = (
    ("return_best", "return_mean"),
    ("diversity",),
    ("members_at_goal", "ways", "routes", "held_routes"),
)
DIVERSITY_CURVES = (("log_det_s",), ("pseudo_task_loss",), ("pseudo_task_accuracy",))
STEPS = "env_steps"
MOST_BINS = 40
MOST_IN_LEGEND = 12


class Series(NamedTuple):
    name: str  # empty for one that the legend leaves out
    colour: str
    points: np.ndarray  # [points, 2]; NaN breaks a line
    dot: float = 0
    """Each point's width. With 0, they are joined in a line."""


class Chart(NamedTuple):
    title: str
    note: str
    scene: Scene
    series: list[Series]

    @property
    def legend(self) -> list[Series]:
        named = [each for each in self.series if each.name]
        return named if 1 < len(named) <= MOST_IN_LEGEND else []


def charts_for(policies: Policies, rows: list[Row]) -> dict[str, list[Chart]]:
    """Those that apply to this run, by their picture's name."""
    logged, extras = {name for row in rows for name in row}, policies.extras
    members = policies.header.kind == "members"
    if "routes" in logged:
        logged.discard("ways")  # the same count
    charts = {
        "learning_curves": _curves(rows, logged, POPULATION_CURVES * members + ARCHIVE_CURVES, members),
        "diversity": _curves(rows, logged, DIVERSITY_CURVES, members),
        "embeddings": [_embeddings(policies)] if "embeddings" in extras else [],
        "two_modes": [_two_modes(policies)] if "return_forward" in extras else [],
        "imagined_against_real": [_imagined(policies)] if "imagined_against_real" in extras else [],
        "operators": _operators(rows, logged),
    }
    return {name: group for name, group in charts.items() if group}


def _chart(title: str, note: str, x_label: str, y_label: str, series: list[Series]) -> Chart:
    points = np.concatenate([each.points for each in series])
    points = points[np.isfinite(points).all(1)]
    if len(points):  # A line that never changes is shown on the scale of its own size.
        points = np.concatenate([points, points[0] * (1 + np.outer([-0.1, 0.1], np.ptp(points, axis=0) == 0))])
    return Chart(title, note, scene_of({"x_label": x_label, "y_label": y_label}, points), series)


def _line(name: str, index: int, points: np.ndarray) -> Series:
    return Series(name, colour(index), points, dot=6 if np.isfinite(points[:, 1]).sum() == 1 else 0)


def _curves(rows: list[Row], logged: set[str], groups: Sequence[tuple[str, ...]], members: bool) -> list[Chart]:
    charts = []
    for group in (group for group in groups if group[0] in logged):
        names = [name for name in group if name in logged]
        series = [
            _line(name, index, np.array([(row[STEPS], row[name]) for row in rows if name in row], float))
            for index, name in enumerate(names)
        ]
        note = " ".join(f"{name}: " * (len(names) > 1) + f"{meaning(name)}." for name in names)
        if members and group in ARCHIVE_CURVES:
            note += " It counts every evaluation so far, not just the final members."
        title = {"return_best": "return", "members_at_goal": "goal"}.get(names[0], names[0])
        charts.append(_chart(title, note, STEPS, "", series))
    return charts


def _embeddings(policies: Policies) -> Chart:
    embeddings = policies.extras["embeddings"].float().numpy()  # [members, episodes, size]
    flat = embeddings.shape[2] == 1
    series = [
        Series(f"member {member}", colour(member), np.pad(own, ((0, 0), (0, 1)), constant_values=member)[:, :2], 6)
        for member, own in enumerate(embeddings)
    ]
    note = "A dot is an episode, as DDM's encoder sees it. Members whose dots lie apart behave differently."
    return _chart("Episode embeddings", note, "embedding axis 0", "member" if flat else "embedding axis 1", series)


def _two_modes(policies: Policies) -> Chart:
    names = "return_forward", "return_backward"
    returns = np.stack([policies.extras[name].numpy() for name in names], axis=1)
    series = [Series(f"member {member}", colour(member), own[None], 10) for member, own in enumerate(returns)]
    note = "A dot is a member. Those at the right run forward, and those at the top run backward."
    return _chart("Each member in each mode", note, *names, series)


def _imagined(policies: Policies) -> Chart:
    pairs = policies.extras["imagined_against_real"].numpy()  # [2, children, descriptor_size]
    title = "The last batch, imagined and real"
    if not ends_are_descriptors(policies):
        names = axis_names(policies)[:MOST_IN_LEGEND]
        series = [Series(name, colour(axis), pairs[:, :, axis].T, 4) for axis, name in enumerate(names)]
        note = "A dot is a child's descriptor on one axis. On the grey line, the surrogate foretold it exactly."
        chart = _chart(title, note, "imagined", "real", series)
        diagonal = np.array([[chart.scene.low.max()] * 2, [chart.scene.high.min()] * 2])
        return chart._replace(series=[Series("", GREY, diagonal), *series])
    links = np.stack([*pairs, pairs[0] * np.nan], axis=1).reshape(-1, 2)
    ends = [Series(name, colour(index), pairs[index], 4) for index, name in enumerate(("imagined end", "real end"))]
    x, y = axis_names(policies)
    scene = true_to_scale(replace(scene_of(policies.header.layout, pairs), labels=(x, y)))
    note = "A line joins where the surrogate thought a child would end to where it did. Shorter is better."
    return Chart(title, note, scene, [Series("", GREY, links), *ends])


def _operators(rows: list[Row], logged: set[str]) -> list[Chart]:
    operators = sorted(name.removeprefix("added_") for name in logged - {"added_random"} if name.startswith("added_"))
    if len(operators) < 2:
        return []
    rows = [row for row in rows if any(f"added_{name}" in row for name in operators)]
    starts = np.unique(np.linspace(0, len(rows), MOST_BINS, endpoint=False).astype(int))
    steps = np.array([row[STEPS] for row in rows], float)[[*(starts[1:] - 1), -1]]
    added, children = (
        np.add.reduceat([[row.get(f"{count}_{name}", 0) for name in operators] for row in rows], starts).T
        for count in ("added", "children")
    )  # [operators, bins]
    charts = []
    for title, note, whole in (
        ("share of additions", "Which operator made the children that entered the archive.", added.sum(0)),
        ("additions a child", "The share of each operator's children that entered the archive.", children),
    ):
        shares = added / np.where(whole > 0, whole, np.nan)
        lines = [np.stack([steps, own], axis=1)[np.isfinite(own)] for own in shares]
        series = [_line(name, index, lines[index]) for index, name in enumerate(operators)]
        charts.append(_chart(title, note, STEPS, "", series))
    return charts
