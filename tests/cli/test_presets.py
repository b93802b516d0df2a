import math

import pytest

import lit_qd
from lit_qd.compose import options, with_values
from tests.helpers import train

CAPS = {
    "episode_length": 6,
    "batch_size": 8,
    "child_batch_size": 4,
    "episodes": 2,
    "evaluation_episodes": 1,
    "buffer_size": 500,
    "random_steps": 2,
    "max_steps": 3,
    "steps": 2,
    "child_steps": 2,
    "epochs": 1,
    "rounds": 1,
    "cells": 20,
    "replays": 1,
}


def shrunk(node, prefix=""):
    """Overrides that cut every size, and leave a preset's choices as they are."""
    for key, value in node.items():
        if isinstance(value, dict):
            yield from shrunk(value, f"{prefix}{key}.")
        elif str(key).endswith("hidden"):
            yield prefix + key, [8 for _ in value]
        elif key in CAPS and value is not None:
            yield prefix + key, min(value, CAPS[key])


@pytest.mark.parametrize("preset", options("experiment"))
def test_every_preset_trains(preset, tmp_path):
    """CI also runs it on the newest dependencies."""
    plain = lit_qd.configure(preset, "budget.iterations=3", "compile=false", "trainer.accelerator=cpu").plain()
    assert preset.removeprefix("paper/").startswith(plain["algorithm"]["name"].removesuffix("_published"))
    module = train(lit_qd.build(with_values(plain, list(shrunk(plain))), tmp_path))
    assert module.counters.iteration == 3
    assert math.isfinite(lit_qd.load(tmp_path).best().fitness)
