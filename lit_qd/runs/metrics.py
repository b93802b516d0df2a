"""metrics.csv: a row an iteration, with a blank where an iteration did not measure something."""

import csv
import io
import os
from pathlib import Path

from lit_qd.errors import InputError
from lit_qd.runs.files import write_text, writing

Row = dict[str, float]


def read_metrics(path: Path) -> list[Row]:
    if not path.exists():
        return []
    try:
        # What follows the last line end is a row that a crash cut short.
        lines = path.read_text(encoding="utf-8-sig").split("\n")[:-1]
        rows: list[Row] = [
            {name: int(text) if text.isdigit() else float(text) for name, text in row.items() if text}
            for row in csv.DictReader(lines)
        ]
    except (OSError, ValueError, AttributeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as a metrics file: {error}.") from None
    if not all("iteration" in row for row in rows):
        raise InputError(f"Cannot read {path} as a metrics file: a row has no iteration.")
    return rows


class MetricsFile:
    """Appends rows, after dropping any that came later than `iteration`."""

    def __init__(self, path: Path, iteration: int) -> None:
        self.path = path
        self._rewrite([row for row in read_metrics(path) if row["iteration"] <= iteration])

    def append(self, row: Row) -> None:
        if row.keys() <= set(self.columns):
            with writing(self.path), self.path.open("a", newline="") as file:
                csv.DictWriter(file, self.columns, lineterminator="\n").writerow(row)
        else:
            self._rewrite([*read_metrics(self.path), row])

    def sync(self) -> None:
        with writing(self.path), self.path.open("a") as file:
            os.fsync(file.fileno())

    def _rewrite(self, rows: list[Row]) -> None:
        self.columns = list(dict.fromkeys(["iteration", *(name for row in rows for name in row)]))
        text = io.StringIO()
        writer = csv.DictWriter(text, self.columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.path, text.getvalue())
