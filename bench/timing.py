"""Times runs of `python -m lit_qd fit` by their own metrics."""

import subprocess
import sys
import tempfile

from lit_qd.runs.folder import RunFolder


def timed_fit(preset, *overrides):
    """The rows of a fresh run's metrics.csv."""
    with tempfile.TemporaryDirectory() as out:
        config = ["--config", preset] if preset else []
        quiet = ["logger=none", "trainer.enable_progress_bar=false"]
        command = [sys.executable, "-m", "lit_qd", "fit", *config, *quiet, *overrides, "--out", out]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return RunFolder(out).metrics()


def rate(rows, counter, skip=1):
    """Per second, after the first `skip` iterations, which pay for compiling and warming up."""
    first, last = rows[skip - 1], rows[-1]
    return (last[counter] - first[counter]) / (last["seconds"] - first["seconds"])
