"""The arguments that a user's environment is made with."""

from typing import Any

Kwargs = dict[str, Any]


def resolved(kwargs: Kwargs) -> dict[str, Any]:
    """What the environment's maker is called with."""
    return kwargs
