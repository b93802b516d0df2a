"""Refuses sizes that cannot fit, before anything is allocated."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from lit_qd.errors import InputError


def require_memory(floats: int, what: str, remedy: str) -> None:
    needed, present = 4 * floats, psutil.virtual_memory().total
    if needed > present:
        raise InputError(
            f"{what} would need about {_gigabytes(needed)}, and this machine has {_gigabytes(present)}. Lower {remedy}."
        )


@contextmanager
def accounted(local_ranks: int, accelerator: str) -> Iterator[None]:
    """Goes round the building of one run's parts."""
    with allocating():
        yield


@contextmanager
def allocating() -> Iterator[None]:
    """Reports a size that no estimate foresaw, such as a minibatch's, when torch refuses to allocate it."""
    try:
        yield
    except RuntimeError as error:
        if not (refused := re.search(r"tried to allocate (\d+) bytes", str(error))):
            raise
        raise InputError(
            f"One tensor would need about {_gigabytes(int(refused[1]))}, more than this machine can give. "
            "Lower the sizes that you raised, such as a batch_size."
        ) from error


def _gigabytes(size: int) -> str:
    return f"{round(size, -9) // 10**9:,} GB"
