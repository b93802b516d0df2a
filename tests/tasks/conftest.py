import mujoco
import pytest
import torch


@pytest.fixture(autouse=True, scope="session")
def _no_mujoco_log_from_gymnasium():
    config = mujoco.MjLogConfig.get()
    config.logto_file = False
    config.set()


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)
