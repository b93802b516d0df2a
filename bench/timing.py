"""Clocks for the benchmarks: whole commands, and runs of `fit` by their own metrics."""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from typing import NamedTuple

from lit_qd.runs.folder import RunFolder

LIT_QD = (sys.executable, "-m", "lit_qd")
# A process inherits its parent's peak memory, so a small one stands between.
WATCH = """import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
WATCHED = (sys.executable, "-c", WATCH)
QUIET = ("logger=none", "trainer.enable_progress_bar=false")
CPU = "trainer.accelerator=cpu"
BEFORE_PLAYING = ("surrogate", "imagination", "gradient")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the process's resident memory."""

    def __str__(self):
        return f"{self.seconds:.3g} s, {self.megabytes:,.0f} MB"


class Fit(NamedTuple):
    rows: list
    """Of metrics.csv."""
    cost: Cost

    def rate(self, counter, skip=1):
        """Per second, after the first `skip` iterations, which pay for compiling and warming up."""
        first, last = self.rows[skip - 1], self.rows[-1]
        return (last[counter] - first[counter]) / (last["seconds"] - first["seconds"])

    def shares(self, skip=1):
        """Where those iterations' time went."""
        parts, total = Counter(), self.rows[-1]["seconds"] - self.rows[skip - 1]["seconds"]
        for row in self.rows[skip:]:
            parts.update({key.removeprefix("seconds_"): row[key] for key in row if key.startswith("seconds_")})
        learning = parts.pop("learning")
        within = sum(seconds for part, seconds in parts.items() if part not in BEFORE_PLAYING)
        parts["updates"] = learning - within
        parts["playing"] = total - parts.total()
        return ", ".join(f"{part} {seconds / total:.0%}" for part, seconds in parts.most_common(3))


def timed_command(*arguments):
    """`python -m lit_qd ...`, from start to exit."""
    began = time.perf_counter()
    result = subprocess.run([*WATCHED, *LIT_QD, *map(str, arguments)], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{result.stderr}")
    return Cost(time.perf_counter() - began, int(result.stdout.split()[-1]) / 1024)


def seconds_until(reached, *arguments):
    """From the command `fit` to the first row of metrics that has `reached`, or None if there is none."""
    with tempfile.TemporaryDirectory() as out:
        folder, began = RunFolder(out), time.perf_counter()
        command = [*LIT_QD, "fit", *arguments, *QUIET, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                time.sleep(0.1)
                lines = folder.metrics_file.read_text().split("\n")[:-1] if folder.metrics_file.exists() else []
                if len(lines) > 1 and reached(next(csv.DictReader([lines[0], lines[-1]]))):
                    process.kill()
                    return time.perf_counter() - began
    return None


def timed_fit(preset, *overrides):
    with tempfile.TemporaryDirectory() as out:
        cost = timed_command("fit", *(["--config", preset] if preset else []), *QUIET, *overrides, "--out", out)
        return Fit(RunFolder(out).metrics(), cost)
