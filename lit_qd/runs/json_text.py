"""JSON that any reader takes: NaN and infinity, which the standard lacks, become null."""

import json
import math
from typing import Any


def as_json(value: Any, indent: int | None = 2) -> str:
    return json.dumps(_finite(value), indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
