"""The global random streams that users' code may draw from."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

SEEDS = 2**30
"""Some simulators take a signed 32-bit seed, and a vector environment adds each copy's number to it."""
BUILD_SEED = 0
"""Whatever a task draws as it is built, such as a layout, is the same in every copy, run and command."""


def draw_seed() -> int:
    """From torch's stream."""
    import torch

    return int(torch.randint(SEEDS, ()))


def seed_all(seed: int) -> None:
    """Torch's streams too, in a process that has imported it."""
    np.random.seed(seed)
    random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)


def bookmark() -> Callable[[], None]:
    """A function that puts the global streams back where they are now."""
    torch = sys.modules.get("torch")
    numpy, python, on_cpu = np.random.get_state(legacy=False), random.getstate(), torch and torch.get_rng_state()
    on_gpu = torch.cuda.get_rng_state() if torch and torch.cuda.is_initialized() else None

    def go_back() -> None:
        np.random.set_state(numpy)
        random.setstate(python)
        if torch:
            torch.set_rng_state(on_cpu)
            if on_gpu is not None:
                torch.cuda.set_rng_state(on_gpu)

    return go_back


@contextmanager
def seeded(seed: int | None = None) -> Iterator[None]:
    """Leaves the caller's streams as they were. With a seed, what is inside starts from it."""
    go_back = bookmark()
    if seed is not None:
        seed_all(seed)
    try:
        yield
    finally:
        go_back()
