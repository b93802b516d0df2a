"""Refuses sizes that cannot fit, before anything is allocated."""

import psutil

from lit_qd.errors import InputError


def require_memory(floats: int, what: str, remedy: str) -> None:
    needed, present = 4 * floats, psutil.virtual_memory().total
    if needed > present:
        raise InputError(
            f"{what} would need about {needed / 1e9:,.0f} GB, and this machine has {present / 1e9:,.0f} GB. "
            f"Lower {remedy}."
        )
