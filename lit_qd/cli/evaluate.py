"""Score a run's policies again on fresh episodes."""

import json
import math
from argparse import ArgumentParser, Namespace
from typing import Any

from lit_qd.cli.arguments import add_run, whole_number
from lit_qd.cli.imports import heavy_imports
from lit_qd.reports.tables import as_text
from lit_qd.runs.folder import RunFolder


def add_arguments(parser: ArgumentParser) -> None:
    add_run(parser, plays=True)
    parser.add_argument(
        "--episodes", type=whole_number(1), metavar="N", help="for each policy (default 10; 1 on a task without noise)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: Namespace) -> None:
    folder = RunFolder.open(arguments.folder)
    config = folder.trusted_config(arguments.trust)

    with heavy_imports():
        from lit_qd.reports.evaluation import evaluate
        from lit_qd.runs.policies import load

    scores = evaluate(config, load(folder.path), arguments.episodes, arguments.seed)
    if arguments.json:
        print(json.dumps(_finite(scores), indent=2))
        return
    if members := scores.pop("members", None):
        print(as_text([list(members[0]), *(list(member.values()) for member in members)]), end="\n\n")
    print(as_text(list(scores.items())))


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_finite(inner) for inner in value]
    return value if math.isfinite(value) else None
