"""What several commands print."""

import json
import math
import shlex
from pathlib import Path
from typing import Any


def as_json(value: Any) -> str:
    return json.dumps(_finite(value), indent=2)


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def command_line(command: str, run: Path, *words: object) -> str:
    """To paste into a shell."""
    return shlex.join(["lit-qd", command, f"./{run}" if str(run).startswith("-") else str(run), *map(str, words)])
