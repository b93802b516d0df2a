"""Brings the files of earlier releases up to today's formats. Nothing else knows an older format."""

from typing import Any

Data = dict[str, Any]

FORMAT_VERSION = 1


def upgraded_config(config: Data) -> Data:
    """Of a run's config.yaml, or of the config in its checkpoint. It may be damaged, and is checked afterwards."""
    if "standardise_observations" not in config:
        learner = config.get("learner")
        config = config | {"standardise_observations": isinstance(learner, dict) and learner.get("name") == "ppo"}
    return config


def upgraded_checkpoint(checkpoint: Data) -> Data:
    own = checkpoint["lit_qd"]
    return checkpoint | {"lit_qd": own | {"config": upgraded_config(own["config"])}}
