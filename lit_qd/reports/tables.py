"""Tables for a terminal, Markdown and a spreadsheet. A user's text stays text in each."""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

SCORES = (
    "return_best",
    "return_mean",
    "return_forward",
    "return_backward",
    "routes",
    "ways",
    "members_at_goal",
    "diversity",
    "distinct_members",
    "qd_score",
    "coverage",
    "max_fitness",
    "corrected_qd_score",
    "corrected_coverage",
    "corrected_max_fitness",
)
"""The metrics that are shown first."""

Table = Sequence[Sequence[Any]]
"""Rows, the first of which is the heading."""


def without_lucky_best(summary: dict[str, Any]) -> dict[str, Any]:
    """For a headline. `max_fitness` is the best single score ever seen, which no saved policy need have."""
    has_better = "corrected_max_fitness" in summary or "return_best" in summary
    return {name: value for name, value in summary.items() if name != "max_fitness" or not has_better}


def number(value: Any) -> str:
    """Four significant digits, or all those before the point. Other values are shown as they are."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def as_text(table: Table) -> str:
    rows = [[number(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def as_markdown(table: Table) -> str:
    heading, *rows = ([_without_markup(number(cell)) for cell in row] for row in table)
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows))


def _without_markup(text: str) -> str:
    # Brackets make a link only before a parenthesis, and an underscore is emphasis only at a word's edge.
    return re.sub(r"[\\|<>*`&$~]|(?<=\])\(|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def as_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_without_formula(cell) for cell in row] for row in table)
    return text.getvalue()


def _without_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
