"""The failures that the command line reports as a short message, with no traceback."""

import re
from urllib.parse import quote

SHORTEST_SECRET = 4
"""Hiding a value such as `1` would garble every message."""

_stand_ins: dict[str, str] = {}


def keep_secret(text: str, stand_in: str) -> None:
    """From now on, messages show `stand_in` for `text`. Libraries quote the arguments that they refuse."""
    if len(text) >= SHORTEST_SECRET:
        _stand_ins.update(dict.fromkeys((text, repr(text)[1:-1], quote(text, safe=""), stand_in), stand_in))


def without_secrets(message: str) -> str:
    longest_first = "|".join(map(re.escape, sorted(_stand_ins, key=len, reverse=True)))
    return re.sub(longest_first, lambda match: _stand_ins[match[0]], message) if _stand_ins else message


class _Reported(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class InputError(_Reported, ValueError):
    """Bad usage, config or input file. Exit status 2."""


class RunError(_Reported, RuntimeError):
    """A run cannot go on, for a known reason such as a full disk. Exit status 1."""
