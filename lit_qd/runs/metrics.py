"""metrics.csv: a row an iteration, with a blank where an iteration did not measure something."""

import csv
import io
import os
import warnings
import zlib
from pathlib import Path

from lit_qd.errors import InputError
from lit_qd.runs.files import write_text, writing

Row = dict[str, float]


def read_metrics(path: Path) -> list[Row]:
    if not path.exists():
        return []
    try:
        return _rows(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, AttributeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as a metrics file: {error}.") from None


def _rows(text: str) -> list[Row]:
    *lines, rest = text.split("\n")
    # What follows the last line end is a row that a crash cut short, unless it reaches the last column.
    if lines and rest.count(",") == lines[0].count(",") and rest[-1:].isdigit():
        lines.append(rest)
    rows: list[Row] = [
        {name: int(text) if text.isdigit() else float(text) for name, text in row.items() if text}
        for row in csv.DictReader(lines)
    ]
    if not all("iteration" in row for row in rows):
        raise ValueError("a row has no iteration")
    return rows


def mend_metrics(path: Path, last: Row, packed: bytes | None) -> None:
    """Puts back the rows up to a checkpoint's `last`, from its `packed` copy of the file if it has one."""
    found = read_metrics(path)
    rows = [row for row in found if row["iteration"] <= last["iteration"]]
    if packed:
        whole = _rows(zlib.decompress(packed).decode())
        if _numbers(rows) == _numbers(whole) and path.read_bytes().endswith(b"\n"):
            return
    else:
        whole = [*(row for row in rows if row["iteration"] < last["iteration"]), last]
        if not path.exists():
            warnings.warn(f"{path} is missing, so it starts again at iteration {last['iteration']:,}.", stacklevel=1)
        elif _numbers(whole) != list(range(1, int(last["iteration"]) + 1)):
            raise InputError(
                f"{path} has {len(rows):,} of the checkpoint's {last['iteration']:,} rows. "
                "Restore it, or delete it to go on without the earlier rows."
            )
        elif len(rows) == len(whole) and path.read_bytes().endswith(b"\n"):
            return
    if len(found) == len(rows) or _numbers(rows) != _numbers(whole):
        _write(path, whole)


def _numbers(rows: list[Row]) -> list[float]:
    return [row["iteration"] for row in rows]


def _write(path: Path, rows: list[Row]) -> list[str]:
    columns = list(dict.fromkeys(["iteration", *(name for row in rows for name in row)]))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())
    return columns


class MetricsFile:
    """Appends rows, after dropping any that came later than `iteration`."""

    def __init__(self, path: Path, iteration: int) -> None:
        self.path = path
        self.columns = _write(path, [row for row in read_metrics(path) if row["iteration"] <= iteration])

    def append(self, row: Row) -> None:
        if row.keys() <= set(self.columns):
            with writing(self.path), self.path.open("a", encoding="utf-8", newline="") as file:
                csv.DictWriter(file, self.columns, lineterminator="\n").writerow(row)
        else:
            self.columns = _write(self.path, [*read_metrics(self.path), row])

    def sync(self) -> None:
        with writing(self.path), self.path.open("a") as file:
            os.fsync(file.fileno())

    def packed(self) -> bytes:
        with writing(self.path):
            return zlib.compress(self.path.read_bytes(), 1)
