"""Commands import torch and its like only once their arguments have passed, and do it through here."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path


@contextmanager
def heavy_imports() -> Iterator[None]:
    """They make a million objects that live for good. Searching those for garbage takes a third of a short command."""
    first = "torch" not in sys.modules  # Later, freezing would also keep a caller's own garbage.
    gc.disable()
    try:
        if Path("matplotlibrc").exists():
            # matplotlib obeys one in the working folder, which may be someone else's, and it can name modules.
            with chdir(Path(__file__).parent):
                import matplotlib  # noqa: F401
        yield
    finally:
        if first:
            gc.freeze()
            atexit.register(gc.unfreeze)  # or Triton's bindings report their frozen types as leaks
        gc.enable()
