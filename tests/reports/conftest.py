import shutil
from functools import cache

import pytest

from tests.helpers import TINY, fit

RUNS = {
    "maze": (*TINY["gda_qd"], "algorithm.iso_sigma=0.2", "algorithm.batch_size=32", "budget.iterations=6"),
    "noisy": (*TINY["map_elites"], "task.random_start=true", "algorithm.iso_sigma=0.2", "budget.iterations=8"),
    "lake": (*TINY["ddm_dqn"], "budget.iterations=3"),
    "cheetah": (*TINY["independent_ppo"], "task=half_cheetah_two_mode", "task.episode_length=4", "budget.iterations=1"),
}


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    @cache
    def train(name):
        path = tmp_path_factory.mktemp("runs") / name
        fit(*RUNS[name], out=path)
        return path

    return train


@pytest.fixture
def run(trained, tmp_path):
    """Gives a copy of a tiny finished run, by its name in `RUNS`."""
    return lambda name, as_name=None: shutil.copytree(trained(name), tmp_path / (as_name or name))
