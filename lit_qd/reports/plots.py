"""The pictures of one run."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from lit_qd.reports.archive_map import ArchiveMap
from lit_qd.reports.figures import FITNESS_COLOURS, colour, curve_panels
from lit_qd.reports.scene import scene_of
from lit_qd.runs.metrics import Row
from lit_qd.runs.policies import Policies

ARCHIVE_CURVES = (("qd_score",), ("coverage",), ("max_fitness",))
POPULATION_CURVES = (("return_best", "return_mean"), ("diversity",), ("members_at_goal", "routes", "held_routes"))
DIVERSITY_CURVES = (("log_det_s",), ("pseudo_task_accuracy",))
MOST_PATHS = 300
MOST_IN_LEGEND = 12
MOST_BINS = 40
LONGEST_ROUTE = 24


def plots_for(policies: Policies, rows: list[Row], cells: ArchiveMap | None) -> dict[str, Callable[[Figure], None]]:
    """Those that apply to this run, by file name."""
    logged, extras = {name for row in rows for name in row}, policies.extras
    members = policies.header.kind == "members"
    curves = [names for names in POPULATION_CURVES * members + ARCHIVE_CURVES if names[0] in logged]
    operators = sorted(name for name in logged if name.startswith("added_") and name != "added_random")
    candidates: dict[str, tuple[object, Callable[[Figure], None]]] = {
        "paths": (policies.has_best, partial(_member_paths if members else _elite_paths, policies)),
        "learning_curves": (curves, partial(_curves, rows, curves)),
        "diversity": ("log_det_s" in logged, partial(_curves, rows, DIVERSITY_CURVES)),
        "embeddings": ("embeddings" in extras, partial(_embeddings, policies)),
        "two_modes": ("return_forward" in extras, partial(_two_modes, policies)),
        "imagined_against_real": ("imagined_against_real" in extras, partial(_imagined, policies)),
        "operators": (len(operators) > 1, partial(_operators, rows, operators)),
    }
    plots: dict[str, Callable[[Figure], None]] = {"archive": cells.draw} if cells else {}
    return plots | {name: draw for name, (applies, draw) in candidates.items() if applies}


def member_paths(policies: Policies) -> np.ndarray:
    """`[members, points, 2]`. On a map of cells, members share steps, so each is shifted into its own lane."""
    paths = policies.paths.numpy()
    if "holes" in policies.header.layout and len(paths) > 1:
        return paths + np.linspace(-0.25, 0.25, len(paths))[:, None, None]
    return paths


def _member_paths(policies: Policies, figure: Figure) -> None:
    axes, paths = figure.add_subplot(title="Members' paths"), member_paths(policies)
    scene_of(policies.header.layout, paths).draw(axes)
    for member, path in enumerate(paths):
        label = f"{member}: return {float(policies.fitness[member]):.4g}"
        if policies.header.routes:
            route = policies.header.routes[member]
            label += ", missed the goal" if not route else f", {route}" * (len(route) <= LONGEST_ROUTE)
        axes.plot(*path.T, "-o", color=colour(member), markevery=[-1], zorder=3, label=label)
    _member_legend(axes, len(paths), loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2)
    figure.set_figheight(5.6)


def _member_legend(axes: Axes, members: int, **placing: Any) -> None:
    if members <= MOST_IN_LEGEND:
        axes.legend(frameon=False, fontsize="small", **placing)


def _elite_paths(policies: Policies, figure: Figure) -> None:
    best = policies.best_index()
    ranked = (
        policies.fitness.nan_to_num(-np.inf).index_fill(0, policies.episodes.new_tensor(best), np.inf).argsort().numpy()
    )
    shown = ranked[::-1][:: -(-len(ranked) // MOST_PATHS)][::-1].copy()
    paths, fitness = policies.paths.numpy()[shown], policies.fitness.numpy()[shown]
    axes = figure.add_subplot(title=f"Paths of {len(shown):,} of {len(ranked):,} elites")
    lines = LineCollection(list(paths), array=fitness, cmap=FITNESS_COLOURS, lw=0.7, alpha=0.7)
    figure.colorbar(axes.add_collection(lines), label="fitness")
    axes.plot(*paths[-1].T, "-o", color="#e8590c", markevery=[-1], zorder=3, label="best")
    scene_of(policies.header.layout, paths).draw(axes)
    axes.legend(fontsize="small", loc="upper right")


def _curves(rows: list[Row], groups: Sequence[tuple[str, ...]], figure: Figure) -> None:
    titles = ["return" if names[0] == "return_best" else names[0] for names in groups]
    for axes, names in zip(curve_panels(figure, titles, "env_steps"), groups, strict=True):
        for name in names:
            points = np.array([(row["env_steps"], row[name]) for row in rows if name in row], float).reshape(-1, 2)
            axes.plot(*points.T, marker="o" if len(points) == 1 else "", lw=1.2, label=name)
        if len(names) > 1:
            axes.legend(frameon=False, fontsize="small")


def _embeddings(policies: Policies, figure: Figure) -> None:
    embeddings = policies.extras["embeddings"].float().numpy()  # [members, episodes, size]
    axes = figure.add_subplot(title="Episode embeddings by member", xlabel="axis 0")
    axes.set_ylabel("axis 1" if embeddings.shape[2] > 1 else "member")
    for member, own in enumerate(embeddings):
        y = own[:, 1] if own.shape[1] > 1 else np.full(len(own), member)
        axes.scatter(own[:, 0], y, color=colour(member), alpha=0.75, label=f"member {member}")
    _member_legend(axes, len(embeddings), loc="upper left", bbox_to_anchor=(1, 1))


def _two_modes(policies: Policies, figure: Figure) -> None:
    axes = figure.add_subplot(title="Each member in each mode", xlabel="return_forward", ylabel="return_backward")
    returns = zip(policies.extras["return_forward"].tolist(), policies.extras["return_backward"].tolist(), strict=True)
    for member, (forward, backward) in enumerate(returns):
        axes.scatter(forward, backward, s=70, color=colour(member), label=f"member {member}")
    axes.grid(alpha=0.25)
    _member_legend(axes, len(policies), loc="upper left", bbox_to_anchor=(1, 1))


def _imagined(policies: Policies, figure: Figure) -> None:
    pairs = policies.extras["imagined_against_real"].numpy()  # [2, children, descriptor_size]
    axes = figure.add_subplot(title="The last batch, imagined and real")
    if not policies.header.descriptor_is_position:
        for axis in range(min(pairs.shape[2], MOST_IN_LEGEND)):
            axes.scatter(pairs[0, :, axis], pairs[1, :, axis], s=10, alpha=0.6, label=f"descriptor {axis}")
        axes.set(xlabel="imagined", ylabel="real", xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.axline((0, 0), slope=1, color="#999999", lw=0.8)
    else:
        axes.add_collection(LineCollection(list(pairs.swapaxes(0, 1)), color="#999999", lw=0.5, alpha=0.6))
        for ends, name in zip(pairs, ("imagined end", "real end"), strict=True):
            axes.scatter(ends[:, 0], ends[:, 1], s=8, label=name, zorder=3)
        scene_of(policies.header.layout, pairs).draw(axes)
    axes.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _operators(rows: list[Row], names: list[str], figure: Figure) -> None:
    rows = [row for row in rows if any(name in row for name in names)]
    starts = np.unique(np.linspace(0, len(rows), MOST_BINS, endpoint=False).astype(int))
    steps = np.array([row["env_steps"] for row in rows], float)[[*(starts[1:] - 1), -1]]
    operators = [name.removeprefix("added_") for name in names]
    added, children = (
        np.add.reduceat([[row.get(f"{count}_{name}", 0) for name in operators] for row in rows], starts).T
        for count in ("added", "children")
    )  # [operators, bins]
    share, rate = curve_panels(figure, ["share of additions", "additions a child"], "env_steps")
    share.stackplot(steps, added / added.sum(0).clip(1), labels=operators)
    rate.plot(steps, (added / np.where(children > 0, children, np.nan)).T, ".-")
    figure.legend(loc="outside lower center", ncols=len(operators), frameon=False)
