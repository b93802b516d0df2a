"""The working folder serves the modules that a trusted config names, and those that their code imports.

It is never on `sys.path`: libraries try dozens of absent modules, and someone else's folder could supply them.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType
from typing import Any

_SAFE_PATH, _OURS = "PYTHONSAFEPATH", "lit_qd"


class _Finder(str):
    """Comes last, so it shadows no installed package.

    It is also an entry of `sys.path` that names no folder. `multiprocessing` sends that list to a new process before
    anything else, and unpickling the finder installs it.
    """

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _install, (_allowed, _served)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        folder = None if path else _allowed.get(name) or _folder_of_importer(sys._getframe(1))
        if folder is None or (spec := PathFinder.find_spec(name, [folder])) is None:
            return None
        _allowed[name] = _served[name] = folder
        if os.environ.get(_SAFE_PATH) == _OURS:
            del os.environ[_SAFE_PATH]  # Scripts that the user's code starts expect to find their neighbours.
        return spec


FINDER = _Finder("<lit_qd user modules>")
_allowed: dict[str, str] = {}
"""The folder of each top-level name."""
_served: dict[str, str] = {}
"""Those of them that were found there."""


def serve(user_code: Iterable[str]) -> None:
    """For names such as `my_module.Mine` or `my_module:Mine-v0`."""
    if names := [re.split("[.:]", name)[0] for name in user_code]:
        _install(dict.fromkeys(names, os.getcwd()), {})  # noqa: PTH109


def _install(allowed: dict[str, str], served: dict[str, str]) -> _Finder:
    _allowed.update(allowed)
    _served.update(served)
    if FINDER not in sys.meta_path:
        sys.meta_path.append(FINDER)
    if FINDER not in sys.path:
        sys.path.append(FINDER)
    return FINDER


def _folder_of_importer(frame: FrameType | None) -> str | None:
    """The user's code may import through a library, as pickle does. What a library imports as it loads is its own."""
    while frame and _served:
        module = str(frame.f_globals.get("__name__"))
        if folder := _served.get(module.partition(".")[0]):
            return folder
        if module == "gymnasium.envs.registration":  # an entry point, given as text
            return next(reversed(_served.values()))
        if frame.f_code.co_name == "<module>":
            break
        frame = frame.f_back
    return None


@contextmanager
def safe_subprocesses() -> Iterator[None]:
    """Keeps the working folder off the path of Python processes that libraries start, as torch.compile does."""
    os.environ.setdefault(_SAFE_PATH, _OURS)
    try:
        yield
    finally:
        if os.environ.get(_SAFE_PATH) == _OURS:
            del os.environ[_SAFE_PATH]
