"""What every picture shares."""

import textwrap
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from lit_qd.runs.files import replacing

FITNESS_COLOURS = "viridis"
CHOSEN = "#e8590c"
GREY = "#999999"
STAR: dict[str, Any] = {"marker": "*", "ms": 16, "mfc": "white", "mec": "black"}
"""Marks the best policy."""
PANEL_INCHES = (4.0, 2.8)
PANEL_COLUMNS = 3


def style() -> AbstractContextManager[None]:
    # Labels come from users, and matplotlib would read a `$` in them as the start of a formula.
    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 10})


@contextmanager
def picture(path: Path) -> Iterator[Figure]:
    """A figure that is saved to `path` on leaving. It bypasses pyplot, and so needs no display."""
    with style():
        figure = Figure(figsize=(6.4, 4.8), dpi=110, layout="compressed")
        yield figure
        with replacing(path) as file:
            FigureCanvasAgg(figure).print_png(file)  # `savefig` would draw it twice


def colour(index: int) -> str:
    """Twenty colours, with the ten strong ones first."""
    return matplotlib.colors.to_hex(matplotlib.colormaps["tab20"]((2 * index + index // 10 % 2) % 20))


def wrapped(label: str, width: int = 40) -> str:
    """A user's label, in up to three lines, so that it leaves room for the picture."""
    return textwrap.fill(label, width, max_lines=3, placeholder=" …")


def curve_panels(figure: Figure, titles: list[str], against: str) -> list[Axes]:
    """Sizes the figure for one panel a title."""
    columns = 2 if len(titles) == 4 else min(len(titles), PANEL_COLUMNS)
    rows = -(-len(titles) // columns)
    figure.set_size_inches(max(6.4, PANEL_INCHES[0] * columns), max(3.6, PANEL_INCHES[1] * rows))
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set(title=title, xlabel=against)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(axis="x", nbins=6)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return panels


def use_log_axis(axes: Axes) -> None:
    """For x. Its stock labels are formulas, which `style` switches off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
