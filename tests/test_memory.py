import sys

import psutil
import pytest

from lit_qd import machine
from lit_qd.errors import InputError
from lit_qd.machine import Limit
from lit_qd.memory import accounted, allocating, require_archive, require_batch, require_memory, require_replay
from lit_qd.settings.config import Budget
from tests.helpers import TINY, module_for

GB = 10**9 // 4  # in floats


@pytest.fixture
def laptop(monkeypatch, tmp_path):
    """8 GB, of which Python has taken a half of one."""
    monkeypatch.setattr(machine, "installed_memory", lambda: Limit(8 * 10**9, "this machine has {}"))
    monkeypatch.setattr(machine, "in_use", lambda: (5 * 10**8, 10**9))
    monkeypatch.setattr(machine, "address_limit", lambda: None)
    monkeypatch.setattr(machine, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "GROUPS", tmp_path)


def declare(*sizes, brief=(), ranks=1, accelerator="cpu"):
    with accounted(ranks, accelerator):
        for index, size in enumerate([*sizes, *brief]):
            require_memory(int(size * GB), f"Part {index}", f"key_{index}", brief=index >= len(sizes))


def test_parts_add_up_and_the_largest_are_named(laptop):
    declare(3, 4)
    with pytest.raises(InputError) as refusal:
        declare(3, 0.01, 5)
    assert str(refusal.value).splitlines() == [
        "This run would need about 8.5 GB, and this machine has 8.0 GB. The largest parts:",
        "  Part 2: 5.0 GB. Lower key_2.",
        "  Part 0: 3.0 GB. Lower key_0.",
        "  Python, its libraries and what it already holds: 0.5 GB.",
    ]


def test_only_the_largest_temporary_counts(laptop):
    declare(3, brief=[4, 4, 4])
    with pytest.raises(InputError, match=r"8\.5 GB"):
        declare(3, brief=[4, 5])


def test_outside_a_run_sizes_stand_alone(laptop):
    declare(7)
    for _ in range(2):
        require_memory(7 * GB, "A part", "it")
    with pytest.raises(InputError, match=r"A part would need about 9\.0 GB"):
        require_memory(9 * GB, "A part", "it")


def test_local_ranks_share_the_machine(laptop):
    declare(2, ranks=3)
    with pytest.raises(InputError, match=r"4 ranks .*10\.0 GB"):
        declare(2, ranks=4)


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": 2 * 10**9}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 2 * 10**9}),
        ("5:cpu:/other\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 2 * 10**9}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": 2 * 10**9, "memory/memory.limit_in_bytes": 2**63}),
    ],
)
def test_a_containers_limit_counts(laptop, tmp_path, own, files):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    declare(1)
    with pytest.raises(InputError, match=r"container or job may use 2\.0 GB"):
        declare(1, 1)


@pytest.mark.parametrize("budget", [{"iterations": 10}, {"evaluations": 1000}, {"env_steps": 100_000}])
def test_a_buffer_counts_as_far_as_the_budget_fills_it(laptop, budget):
    def build(scale):
        with accounted(1, "cpu", Budget(**{key: scale * count for key, count in budget.items()})):
            require_memory(3 * GB, "Networks", "them")
            require_batch(100, 100, 10, "the batch")
            require_replay(6 * GB // 100, 100, 100)

    build(100)  # 4 GB of the buffer's 6
    with pytest.raises(InputError, match="A replay buffer"):
        build(120)


def test_an_archive_counts_the_cells_that_can_fill_and_their_copies(laptop):
    def build(evaluations):
        with accounted(1, "cpu", Budget(evaluations=evaluations)):
            require_batch(100, 100, 10, "the batch")
            require_archive(100_000, 10_000, "its shape")

    build(10_000)
    with pytest.raises(InputError, match="100,000 elites"):
        build(10**6)


def test_a_larger_replay_buffer_takes_the_place_of_a_smaller(laptop):
    with accounted(1, "cpu"):
        require_replay(4 * GB, 1, 100)
        require_replay(5 * GB, 1, 100)
        with pytest.raises(InputError, match=r"8\.5 GB"):
            require_memory(3 * GB, "Networks", "them")


def test_parts_on_a_gpu_count_against_it(laptop, monkeypatch):
    monkeypatch.setattr(machine, "gpu_limit", lambda: Limit(20 * 10**9, "the GPU has {}"))
    declare(6, 6, 6, accelerator="auto")
    with pytest.raises(InputError, match=r"24\.0 GB, and the GPU has 20\.0 GB"):
        declare(6, 6, 6, 6, accelerator="auto")
    with pytest.raises(InputError, match="this machine has"):
        declare(6, 6, accelerator="cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_the_address_space_must_hold_even_unwritten_pages():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, before[1]))
    try:
        assert module_for(*TINY["ddm_td3"], "learner.buffer_size=1e6", "budget.iterations=1").replay.capacity == 10**6
        with pytest.raises(InputError, match=r"(?s)ulimit -v.*Lower `buffer_size`\."):
            module_for(*TINY["ddm_td3"], "learner.buffer_size=5e7", "budget.iterations=1")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (MemoryError(), "more memory"),
        (RuntimeError("CUDA out of memory. Tried to allocate 2.50 GiB. GPU 0"), "2.50 GiB"),
    ],
)
def test_a_refused_allocation_is_bad_input(error, words):
    with pytest.raises(InputError, match=words), allocating():
        raise error
