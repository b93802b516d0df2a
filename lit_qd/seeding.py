"""The global random streams that users' code may draw from."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_all(seed: int) -> None:
    """Torch's CPU stream too, in a process that has imported it."""
    np.random.seed(seed)
    random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


@contextmanager
def seeded(seed: int | None = None) -> Iterator[None]:
    """Leaves the caller's streams as they were. With a seed, what is inside starts from it."""
    torch = sys.modules.get("torch")
    before = np.random.get_state(), random.getstate(), torch and torch.get_rng_state()
    if seed is not None:
        seed_all(seed)
    try:
        yield
    finally:
        np.random.set_state(before[0])
        random.setstate(before[1])
        if torch:
            torch.set_rng_state(before[2])
