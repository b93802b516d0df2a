"""Settings of where real transitions are kept."""

from typing import Literal

from lit_qd.settings.base import Settings


class ReplaySettings(Settings):
    storage: Literal["memory", "disk"] = "memory"
