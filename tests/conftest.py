import os

# Set before torch and W&B are imported, and inherited by every process that a test starts.
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "OMP_NUM_THREADS": "1"}

import pytest
import torch
from hypothesis import settings

torch.set_num_threads(1)  # A plugin may have imported it before that variable was set.
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--reseed", type=int, default=0, help="other luck for the tests that `-m learning` selects")


def pytest_configure(config):
    if shift := 10**6 * config.getoption("reseed"):
        from lit_qd.training.module import Algorithm

        plain = Algorithm.seed_streams
        Algorithm.seed_streams = lambda module, iteration: plain(module, iteration + shift)


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch, pytestconfig):
    for name in ("WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / "wandb"))
    torch.manual_seed(pytestconfig.getoption("reseed"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
