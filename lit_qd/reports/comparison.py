"""Scores of groups of runs: a table of medians with intervals, and pictures. No torch."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import bootstrap

from lit_qd.reports.figures import FITNESS_COLOURS, colour, curve_panels, use_log_axis
from lit_qd.reports.groups import Group, labels, sort_key, value_text
from lit_qd.reports.tables import as_csv, as_markdown, as_text, number
from lit_qd.runs.files import write_text
from lit_qd.runs.metrics import Row

RESAMPLES = 2000
CURVE_POINTS = 200
MOST_CELLS_A_SIDE = 12
UNLIKE_BUDGETS = 8
"""A curve this many times shorter than another would vanish on a linear axis."""


class Estimate(NamedTuple):
    """The median over runs, and its 95% percentile-bootstrap interval."""

    median: float | None = None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return number(self.median) + ("" if self.low is None else f" [{number(self.low)}, {number(self.high)}]")


def estimate(values: list[Any]) -> Estimate:
    """Runs without a finite value are left out."""
    known = sorted(value for value in values if isinstance(value, int | float) and math.isfinite(value))
    if len(known) < 2:
        return Estimate(*known)
    if known[0] == known[-1]:
        return Estimate(*known[:1] * 3)
    interval = bootstrap([known], np.median, n_resamples=RESAMPLES, method="percentile", rng=0).confidence_interval
    return Estimate(float(np.median(known)), float(interval.low), float(interval.high))


def final_scores(group: Group, metrics: list[str]) -> list[Estimate]:
    summaries = [run.summary() for run in group.runs]
    return [estimate([summary.get(metric) for summary in summaries]) for metric in metrics]


def write_tables(groups: list[Group], metrics: list[str], out: Path) -> str:
    """Writes table.md and table.csv, and gives the same table for a terminal."""
    keys = list(dict.fromkeys(key for group in groups for key in group.values))
    shown: list[list[Any]] = [[*keys, "runs", *metrics]]
    exact: list[list[Any]] = [[*keys, "runs", *(f"{name}_{part}" for name in metrics for part in Estimate._fields)]]
    for group in groups:
        scores, values = final_scores(group, metrics), [group.values.get(key, "") for key in keys]
        shown.append([*map(value_text, values), len(group.runs), *map(str, scores)])
        cells = [value if type(value) in (int, float) else value_text(value) for value in values]
        exact.append([*cells, len(group.runs), *(part for score in scores for part in score)])
    caption = "Final values: the median over runs, with its 95% bootstrap interval."
    write_text(out / "table.md", f"{as_markdown(shown)}\n{caption}\n")
    write_text(out / "table.csv", as_csv(exact))
    return f"{as_text(shown)}\n{caption}"


def quartile_curves(runs: list[list[Row]], metric: str, against: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Points along `against`, `[points]`, and the three quartiles there, `[3, points]`.

    Only the stretch that every run covers is used, so a curve never jumps where a run ends.
    """
    logged = ([(row[against], row[metric]) for row in rows if metric in row and against in row] for rows in runs)
    curves = [np.array(points, float) for points in logged if points]
    if not curves:
        return None
    first, last = max(curve[0, 0] for curve in curves), min(curve[-1, 0] for curve in curves)
    if first > last:
        return None
    x = np.unique(np.linspace(first, last, CURVE_POINTS))
    return x, np.quantile([np.interp(x, *curve.T) for curve in curves], (0.25, 0.5, 0.75), axis=0)


def draw_curves(figure: Figure, groups: list[Group], metrics: list[str], against: str) -> None:
    histories = [[run.final_metrics() for run in group.runs] for group in groups]
    curves = {metric: [quartile_curves(runs, metric, against) for runs in histories] for metric in metrics}
    curves = {metric: by_group for metric, by_group in curves.items() if any(by_group)}
    panels = curve_panels(figure, list(curves) or ["no curve is logged"], against)
    for axes, by_group in zip(panels, curves.values(), strict=False):
        ends = [curve[0][-1] for curve in by_group if curve]
        if max(ends) >= UNLIKE_BUDGETS * min(ends) > 0:
            use_log_axis(axes)
        for index, curve in enumerate(by_group):
            if curve:
                x, (low, median, high) = curve
                axes.plot(x, median, color=colour(index), marker="o" if len(x) == 1 else "")
                axes.fill_between(x, low, high, color=colour(index), alpha=0.2, lw=0)
    names = [f"{label} (n={len(group.runs)})" for label, group in zip(labels(groups), groups, strict=True)]
    columns = max(1, int(9 * figure.get_figwidth() / (max(map(len, names)) + 8)))
    lines = [Line2D([], [], color=colour(index)) for index in range(len(groups))]
    figure.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False)
    figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(names) / columns))


def draw_heat_map(figure: Figure, groups: list[Group], metric: str) -> None:
    """Of groups with two values each: a cell for each pair, or a dot where the values were drawn at random."""
    across, up = keys = list(groups[0].values)
    axes = figure.add_subplot(title=f"{metric}, median over runs", xlabel=across, ylabel=up)
    medians = np.array([final_scores(group, [metric])[0].median for group in groups], float)
    xs, ys = ([group.values[key] for group in groups] for key in keys)
    columns, rows = (list(dict.fromkeys(map(value_text, sorted(values, key=sort_key)))) for values in (xs, ys))
    if max(len(columns), len(rows)) > MOST_CELLS_A_SIDE:
        xs, ys = (
            values if all(isinstance(value, int | float) for value in values) else list(map(value_text, values))
            for values in (xs, ys)
        )
        figure.colorbar(axes.scatter(xs, ys, c=medians, s=70, cmap=FITNESS_COLOURS))
        return

    places = [(rows.index(value_text(y)), columns.index(value_text(x))) for x, y in zip(xs, ys, strict=True)]
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[tuple(zip(*places, strict=True))] = medians
    image = axes.imshow(grid, cmap=FITNESS_COLOURS, origin="lower", aspect="auto")
    figure.colorbar(image)
    for row, column in np.argwhere(np.isfinite(grid)):
        ink = "white" if grid[row, column] < np.mean(image.get_clim()) else "black"
        axes.text(column, row, number(grid[row, column]), ha="center", va="center", color=ink)
    axes.set_xticks(range(len(columns)), columns)
    axes.set_yticks(range(len(rows)), rows)
