"""Repeats the tables of docs/results.md. Usage: python bench/learning.py [TABLE_OR_PATTERN ...]

Each row is a `sweep` over seeds into runs/bench/, so finished runs are skipped and broken ones resumed. `compare` then
writes runs/bench/tables/TABLE/, and each seed's final metrics go to bench/results/TABLE.csv.
"""

import csv
import sys
from fnmatch import fnmatch
from pathlib import Path

import yaml
from experiments import TABLES

from lit_qd.cli.main import main
from lit_qd.cli.sweep_file import ARGUMENTS
from lit_qd.runs.folder import RunFolder

RUNS, RESULTS = Path("runs", "bench"), Path(__file__).parent / "results"
FIRST_SEED = 10
"""Settings are tuned on seeds 0 to 4."""


def command(*arguments):
    if status := main(list(map(str, arguments))):
        sys.exit(status)


def sweep(name, row):
    """The row's run folders, by seed."""
    seeds, file = list(range(FIRST_SEED, FIRST_SEED + row.seeds)), RUNS / f"{name}.yaml"
    fit = ["fit", "--config", *row.arguments.split(), "logger=none", ARGUMENTS]
    RUNS.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump({"method": "grid", "parameters": {"seed": {"values": seeds}}, "command": fit}))
    command("sweep", file, "--out", RUNS / name)
    return {seed: RunFolder(RUNS / name / f"seed={seed}") for seed in seeds}


def measure(name, table):
    runs = {(run, seed): folder for run, row in table.rows.items() for seed, folder in sweep(run, row).items()}
    folders = [folder.path for folder in runs.values()]
    command(
        "compare", *folders, "--out", RUNS / "tables" / name, "--against", table.against, "--metrics", *table.metrics
    )
    with (RESULTS / f"{name}.csv").open("w", newline="") as file:
        columns = ["run", "seed", "device", "evaluations", "env_steps", "seconds", *table.metrics]
        writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        for (run, seed), folder in runs.items():
            final = {
                key: round(value, 3) if isinstance(value, float) else value for key, value in folder.summary().items()
            }
            writer.writerow(final | {"run": run, "seed": seed})


if __name__ == "__main__":
    for pattern in sys.argv[1:] or ["*"]:
        for name, table in TABLES.items():
            if fnmatch(name, pattern):
                measure(name, table)
