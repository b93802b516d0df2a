"""Users' own algorithms."""

from typing import Any

from lit_qd.settings.config import Config


def own_settings(kind: type, config: Config) -> tuple[Config, Any]:
    return config, config.algorithm
