"""Kills tiny runs at random moments, resumes them, and compares each with the unbroken run.

python -m bench.survival [--kills 30] [--seed 0]
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

from lit_qd.runs.folder import RunFolder
from tests.helpers import TINY
from tests.training.support import PLAIN, fit_command, iterations, outcome, start, statuses, wait_until

ALGORITHMS = ("gda_qd", "ddm_td3", "map_elites", "ddm_ppo", "nsra_es", "p3s_dqn")
ITERATIONS = 12


class Trial(NamedTuple):
    algorithm: str
    rows: int
    """In metrics.csv after the kill."""
    in_a_save: bool
    survived: bool


def trials(root: Path, algorithms: Sequence[str], kills: int, seed: int) -> Iterator[Trial]:
    """Every other kill waits for a checkpoint to be half written. A run that ends first is tried again."""
    chance, log = random.Random(seed), root / "log"
    for place, name in enumerate(algorithms):
        arguments = (*TINY[name], *PLAIN, f"budget.iterations={ITERATIONS}", "checkpoint.every_seconds=0")
        whole = RunFolder(root / name)
        if statuses(start(fit_command, *arguments, "--out", whole.path, log=log)) != [0]:
            raise RuntimeError(log.read_text())
        pace = whole.summary()["seconds"] / ITERATIONS
        for number in range(len(range(place, kills, len(algorithms)))):
            while True:
                run = RunFolder(tempfile.mkdtemp(dir=root))
                process = start(fit_command, *arguments, "--out", run.path, log=log)
                _kill(
                    process, run, chance.randrange(ITERATIONS - 1), chance.uniform(0, pace), (place + number) % 2 == 1
                )
                if statuses(process) != [0]:
                    break
            rows, in_a_save = iterations(run.path), any(run.path.rglob("*.partial"))
            resumed = statuses(start(fit_command, "--resume", run.path, log=log)) == [0]
            yield Trial(name, rows, in_a_save, resumed and outcome(run.path) == outcome(whole.path))


def _kill(process: BaseProcess, run: RunFolder, after: int, delay: float, in_a_save: bool) -> None:
    partial = run.checkpoint_file.with_name(".last.ckpt.partial")
    wait_until(lambda: (run.config_file.exists() and iterations(run.path) >= after) or not process.is_alive(), 0.002)
    time.sleep(delay)
    if in_a_save:
        wait_until(lambda: partial.exists() or not process.is_alive(), 0.0002)
    process.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments, done = parser.parse_args(), []
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as root:
        for trial in trials(Path(root), ALGORITHMS, arguments.kills, arguments.seed):
            print(trial, flush=True)
            done.append(trial)
    survived, in_a_save = sum(trial.survived for trial in done), sum(trial.in_a_save for trial in done)
    print(f"{survived} of {len(done)} ended as the unbroken run did; {in_a_save} were killed during a save.")
    return int(survived < len(done))


if __name__ == "__main__":
    sys.exit(main())
