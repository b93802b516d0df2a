"""Score a run's policies again on fresh episodes, also in a changed task."""

import math
from argparse import ArgumentParser, Namespace

from lit_qd.cli.arguments import add_run, output_file, whole_number
from lit_qd.cli.imports import heavy_imports
from lit_qd.compose import with_changed_task
from lit_qd.reports.tables import as_csv, as_text
from lit_qd.runs.files import write_text
from lit_qd.runs.folder import RunFolder
from lit_qd.runs.json_text import as_json


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, plays=True)
    parser.add_argument(
        "--episodes", type=whole_number(1), metavar="N", help="for each policy (default 10; 1 on a task without noise)"
    )
    parser.add_argument("--table", metavar="FILE.csv", help="write a row for each policy")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    folder = RunFolder.open(arguments.folder)
    table = None if arguments.table is None else output_file(arguments.table, ".csv", option="--table")
    trained = folder.trusted_config(arguments.trust)
    config = with_changed_task(trained, arguments.overrides)

    with heavy_imports():
        from lit_qd.reports.evaluation import evaluate
        from lit_qd.runs.policies import load

    scores, rows = evaluate(config, load(folder.path), arguments.episodes, arguments.seed, trained)
    if arguments.json:
        print(as_json(scores))
    else:
        if members := scores.pop("members", None):
            print(as_text([list(members[0]), *(list(member.values()) for member in members)]), end="\n\n")
        print(as_text(list(scores.items())))
        if arguments.overrides and not members:
            print("\nThe corrected_ scores are of the changed task. Those before them are of the run's stored labels.")
    if table:
        cells = (
            ["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in row.values()] for row in rows
        )
        write_text(table, as_csv([list(rows[0]), *cells]))
        if not arguments.json:
            print(f"Wrote {table}.")
