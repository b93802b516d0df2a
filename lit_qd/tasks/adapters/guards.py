"""What happens when a user's environment raises. No torch."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lit_qd.errors import InputError, RunError


@contextmanager
def running(name: str) -> Iterator[None]:
    """For calls of a user's code. If it exited, the run would seem to have ended well."""
    try:
        yield
    except InputError, RunError:
        raise
    except (Exception, SystemExit) as error:
        raise failure(name) from error


def failure(name: str) -> RunError:
    return RunError(f"The environment {name} raised an error.\n{traceback.format_exc().rstrip()}")


def close_env(env: Any, **options: Any) -> None:
    try:
        env.close(**options)
    except Exception as error:  # Its episodes have been played, so nothing is lost.
        warnings.warn(f"The environment's close() raised {type(error).__name__}: {error}", stacklevel=1)
