"""Settings of where real transitions are kept."""

from typing import Literal

from lit_qd.settings.base import Settings


class ReplaySettings(Settings):
    storage: Literal["memory", "disk"] = "memory"
    """`disk` maps a file into memory, so a buffer may be larger than memory. Results are the same."""
    folder: str | None = None
    """Where `disk` keeps its nameless file. Default: the temporary folder, or the next that is on a real disk."""
