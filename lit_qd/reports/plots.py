"""The pictures of one run."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lit_qd.reports.archive_map import ArchiveMap
from lit_qd.reports.charts import MOST_IN_LEGEND, STEPS, Chart
from lit_qd.reports.figures import CHOSEN, FITNESS_COLOURS, colour, curve_panels, wrapped
from lit_qd.reports.paths import Paths
from lit_qd.reports.tables import number
from lit_qd.runs.policies import Policies

MOST_PATHS = 300
MOST_TRACES = 30
LONGEST_ROUTE = 24


def plots_for(
    policies: Policies, cells: ArchiveMap | None, paths: Paths | None, charts: dict[str, list[Chart]]
) -> dict[str, Callable[[Figure], None]]:
    """Those that apply to this run, by file name."""
    plots: dict[str, Callable[[Figure], None]] = {"archive": cells.draw} if cells else {}
    if paths and policies.has_best:
        plots["paths"] = partial(_paths, policies, paths)
    return plots | {name: partial(_charts, group) for name, group in charts.items()}


def best_first(policies: Policies) -> np.ndarray:
    """The policies with a finite score. A race's winner leads, even if another's label is higher."""
    fitness = policies.fitness.numpy()
    order = np.argsort(-fitness, kind="stable")
    order = order[np.isfinite(fitness[order])]
    return order[np.argsort(order != policies.best_index(), kind="stable")] if len(order) else order


def _paths(policies: Policies, paths: Paths, figure: Figure) -> None:
    members, ranked = policies.header.kind == "members", best_first(policies)
    shown = ranked[:: -(-len(ranked) // (MOST_TRACES if paths.traced else MOST_PATHS))][::-1]
    figure.suptitle(f"One episode of {'each member' if members else f'{len(shown):,} of {len(ranked):,} elites'}")
    figure.set_figheight(5.6)
    panels = figure.subplots(len(paths.traced) or 1, squeeze=False, sharex=True)[:, 0]
    time = np.linspace(0, 100, paths.points.shape[1])

    for axes, traced in zip(panels, paths.traced or (None,), strict=True):
        lines = {
            policy: paths.line(policy) if traced is None else np.stack([time, paths.points[policy, :, traced]], axis=1)
            for policy in (range(len(policies)) if members else shown)
        }
        if not members:
            fitness = policies.fitness.numpy()[shown]
            crowd = LineCollection(list(lines.values()), array=fitness, cmap=FITNESS_COLOURS, lw=0.7, alpha=0.7)
            axes.add_collection(crowd)
        for policy in lines if members else ranked[:1]:
            ink, label = colour(policy) if members else CHOSEN, _legend_text(policies, policy)
            axes.plot(*lines[policy].T, ".-", ms=3, color=ink, zorder=3, label=label)
            axes.plot(*lines[policy][-1], "o", color=ink, zorder=3)
        if traced is None:
            paths.scene.draw(axes)
            axes.set(xlabel=wrapped(paths.scene.labels[0]), ylabel=wrapped(paths.scene.labels[1]))
        else:
            axes.set(xlabel="% of the episode", ylabel=wrapped(paths.scene.labels[traced], 24))
            axes.label_outer()
    if not members:
        figure.colorbar(crowd, ax=list(panels), label="fitness")
    named, labels = panels[0].get_legend_handles_labels()
    if len(named) <= MOST_IN_LEGEND:
        figure.legend(named, labels, loc="outside lower center", ncols=2, frameon=False, fontsize="small")


def _legend_text(policies: Policies, policy: int) -> str:
    if policies.header.kind == "elites":
        return f"best: elite {policy}"
    label = f"{policy}{' (best)' * (policy == policies.best_index())}: return {number(float(policies.fitness[policy]))}"
    if policies.header.routes:
        route = policies.header.routes[policy]
        label += ", missed the goal" if not route else f", {route}" * (len(route) <= LONGEST_ROUTE)
    return label


def _charts(charts: list[Chart], figure: Figure) -> None:
    curves = charts[0].scene.labels[0] == STEPS
    titles = [chart.title for chart in charts]
    panels = curve_panels(figure, titles, STEPS) if curves else [figure.add_subplot(title=titles[0])]
    for axes, chart in zip(panels, charts, strict=True):
        named = []
        for name, ink, points, dot in chart.series:
            look = {"marker": "o", "ms": dot, "mew": 0, "ls": ""} if dot else {"lw": 1.2 if name else 0.5}
            named += axes.plot(*points.T, color=ink, zorder=3, **look) * bool(name)
        if not curves:
            chart.scene.draw(axes)
        if chart.legend:
            beside: dict[str, Any] = {} if curves else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
            names = [wrapped(each.name, 24) for each in chart.legend]
            axes.legend(named, names, frameon=False, fontsize="small", **beside)
