"""Train many different good policies."""

# Under `python -m lit_qd` this file runs while the working folder can still shadow any module, so it imports none.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Exported lazily, so that a config is checked before torch and Lightning are imported.
_EXPORTS = {
    "Adaptation": "lit_qd.qd.adaptation",
    "Algorithm": "lit_qd.training.module",
    "ArchiveSearch": "lit_qd.algorithms.archive_search",
    "Bonus": "lit_qd.learners.base",
    "Emitter": "lit_qd.qd.emitters.base",
    "Independent": "lit_qd.algorithms.independent",
    "MapElites": "lit_qd.algorithms.map_elites",
    "Settings": "lit_qd.settings.base",
    "Config": "lit_qd.settings.config",
    "InputError": "lit_qd.errors",
    "Task": "lit_qd.tasks.base",
    "build": "lit_qd.api",
    "configure": "lit_qd.compose",
    "load": "lit_qd.runs.policies",
    "resume": "lit_qd.api",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name not in _EXPORTS:
        raise AttributeError(f"module 'lit_qd' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
