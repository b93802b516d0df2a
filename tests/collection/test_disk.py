import gc
import io
import os
import shutil
import sys
import tempfile

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import lit_qd
from lit_qd import machine
from lit_qd.collection import replay as replay_module
from lit_qd.collection import storage
from lit_qd.collection.episode_replay import EpisodeReplay
from lit_qd.collection.replay import Replay
from lit_qd.errors import InputError, RunError
from lit_qd.settings.replay import ReplaySettings
from tests.helpers import TINY, fit, module_for, train
from tests.toy_tasks import Corridor, random_episodes
from tests.training.support import differences, start_ranks, statuses

CPU = torch.device("cpu")
DISK = ReplaySettings(storage="disk")
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits, /proc or loopback")


def saved(state):
    file = io.BytesIO()
    torch.save(state, file)
    return file.getvalue()


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.integers(9, 20), st.booleans())
def test_a_ring_on_disk_holds_what_one_in_memory_does_across_a_save(lengths, capacity, to_disk):
    task = Corridor(9, [9])
    plain, moved = Replay(task, capacity), Replay(task, capacity, None if to_disk else DISK)
    for index, length in enumerate([*lengths, 4, 9]):
        if index == len(lengths):
            state = torch.load(io.BytesIO(saved(moved.state_dict())))
            moved = Replay(task, capacity, DISK if to_disk else None)
            moved.load_state_dict(state, CPU)
        episodes = random_episodes(Corridor(9, [length]), 1)
        for replay in (plain, moved):
            replay.add(episodes)
        assert torch.equal(plain.rows, moved.rows)


@pytest.mark.parametrize("settings", [None, DISK])
def test_a_save_holds_only_the_filled_rows_and_copies_none(settings):
    task = Corridor(9, [9])
    replay = Replay(task, 1_000_000, settings)
    replay.add(random_episodes(task, 1))
    state = replay.state_dict()
    assert len(saved(state)) < 5000
    replay.rows[0, 0] = 77
    assert state["rows"][0, 0] == 77


@pytest.mark.parametrize("name", ["gda_qd", "ddm_dqn"])
def test_a_run_on_disk_and_one_resumed_there_equal_one_in_memory(name, tmp_path, monkeypatch):
    monkeypatch.setattr(replay_module, "BLOCK_FLOATS", 1000)
    run = (*TINY[name], "horizon.iterations=5")
    expected = fit(*run, "budget.iterations=5").policies().weights
    on_disk = fit(*run, "budget.iterations=5", "replay.storage=disk")
    fit(*run, "budget.iterations=3", out=tmp_path / "run")
    resumed = train(lit_qd.resume(tmp_path / "run", "budget.iterations=5", "replay.storage=disk"))
    for module in (on_disk, resumed):
        assert isinstance(module.replay.buffer.storage, storage.MappedRows)
        assert torch.equal(module.policies().weights, expected)


@linux
def test_the_file_has_no_name_and_goes_with_the_buffer(tmp_path):
    def mapped():
        return [each for each in psutil.Process().memory_maps() if each.path.startswith(str(tmp_path))]

    task = Corridor(9, [9])
    replay = Replay(task, 100, ReplaySettings(storage="disk", folder=str(tmp_path)))
    replay.add(random_episodes(task, 1))
    assert mapped() and not any(tmp_path.iterdir())
    del replay
    gc.collect()
    assert not mapped()


@linux
def test_a_write_that_the_disk_refuses_is_a_clear_error():
    task, process = Corridor(9, [9]), psutil.Process()
    replay, episodes, before = Replay(task, 100, DISK), random_episodes(task, 1), process.rlimit(psutil.RLIMIT_FSIZE)
    replay.add(episodes)
    process.rlimit(psutil.RLIMIT_FSIZE, (300, before[1]))
    try:
        with pytest.raises(RunError, match=r"Cannot keep the replay buffer in .*replay\.folder"):
            replay.add(episodes)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)
    assert len(replay) == len(replay.buffer) == 9


@pytest.mark.parametrize("name", ["precious.txt", "absent", "precious.txt/below"])
def test_a_folder_that_is_none_is_refused_and_left_alone(name, tmp_path):
    (tmp_path / "precious.txt").write_text("mine")
    with pytest.raises(InputError, match=r"replay\.folder"):
        module_for(*TINY["pga_me"], "replay.storage=disk", f"replay.folder='{tmp_path / name}'")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("precious.txt", "mine")]


def test_its_size_is_checked_against_the_disk_and_not_the_memory(monkeypatch):
    task, usage = Corridor(9, [9]), shutil.disk_usage(".")
    monkeypatch.setattr(machine, "installed_memory", lambda: machine.Limit(10**9, "this machine has {}"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(total=10**11, free=5 * 10**9))
    with pytest.raises(InputError, match=r"2\.8 GB, and this machine has 1\.0 GB.*replay\.storage=disk"):
        Replay(task, 10**8)
    assert Replay(task, 10**8, DISK).capacity == 10**8
    with pytest.raises(InputError, match=r"5\.6 GB, and the disk of .* has 5\.0 GB free"):
        Replay(task, 2 * 10**8, DISK)


def test_a_temporary_folder_in_memory_is_passed_over_or_pointed_out(tmp_path, monkeypatch):
    mount = psutil.disk_partitions(all=True)[0]._replace(mountpoint=str(tmp_path.resolve()), fstype="tmpfs")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert storage.disk_folder(None) != tmp_path
    with pytest.warns(UserWarning, match="kept in memory"):
        assert storage.disk_folder(str(tmp_path)) == tmp_path


def _collect(settings):
    rank = int(os.environ["LOCAL_RANK"])
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", rank=rank, world_size=3)
    replay_module.BLOCK_FLOATS = 30
    replays = [EpisodeReplay(Corridor(9, [9]), 20, 1, settings) for _ in range(3)]
    for replay, lengths in zip(replays, ([3], [], [9, 8, 7]), strict=True):
        for length in lengths:
            torch.manual_seed(length)
            replay.add(random_episodes(Corridor(9, [length]), 1))
    expected = [] if rank else [replay.state_dict() for replay in replays]
    assert not differences(replays[rank].collect_states(CPU), expected)
    torch.distributed.destroy_process_group()


@linux
@pytest.mark.parametrize("settings", [None, DISK])
def test_the_first_rank_collects_buffers_of_unequal_sizes(settings, tmp_path):
    ranks = start_ranks(_collect, settings, log=tmp_path / "log", ranks=3)
    assert statuses(*ranks) == [0, 0, 0], (tmp_path / "log").read_text()
