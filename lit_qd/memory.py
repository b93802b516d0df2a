"""Refuses sizes that cannot fit, before anything is allocated.

Each part of a run declares its size as it is built. Inside `accounted` the sizes add up; elsewhere each stands alone.
"""

import math
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from lit_qd import machine
from lit_qd.errors import InputError
from lit_qd.machine import Limit

FLOAT_BYTES = 4
ARCHIVE_COPIES = 4
"""How many copies of an archive's elites live beside it at once, while they are saved, labelled and reported."""
NAMED_PARTS = 3


class Budget(Protocol):
    @property
    def evaluations(self) -> int | None: ...
    @property
    def env_steps(self) -> int | None: ...
    @property
    def iterations(self) -> int | None: ...


@dataclass(frozen=True)
class Part:
    what: str
    remedy: str
    reserved: int  # bytes of address space, or of a GPU
    written: int  # those that the run will touch: only they take up the machine's memory
    brief: bool = False  # freed before the next brief part is made
    mapped: bool = False  # kept in a file
    elsewhere: str = ""  # a further remedy, which moves it but frees no address space


class Account:
    """The parts of one rank."""

    def __init__(self, local_ranks: int = 1, gpu: Limit | None = None, budget: Budget | None = None) -> None:
        self.local_ranks, self.gpu, self.budget = local_ranks, gpu, budget
        self.parts: dict[object, Part] = {}
        self.resident = self.addressed = 0
        """The bytes that the process had before any part."""
        self.batch: int | None = None
        """This rank's episodes an iteration."""

    def most_episodes(self, length: int) -> float:
        """How many this rank can play within the budget, at `length` steps each. The last batch may overshoot."""
        budget, ranks = self.budget, self.local_ranks
        if budget is None or self.batch is None:
            return math.inf
        return min(
            (budget.iterations or math.inf) * self.batch,
            (budget.evaluations or math.inf) / ranks + self.batch,
            (budget.env_steps or math.inf) / (ranks * length) + self.batch,
        )

    def add(self, part: Part, name: str | None = None) -> None:
        """It takes the place of an earlier part of that `name`."""
        self.parts[name or object()] = part
        parts, memory = list(self.parts.values()), machine.memory_limit()
        unmapped = [each for each in parts if not each.mapped]
        if not (part.mapped or self.gpu):
            # However little of it gets written, the kernel refuses one allocation that is larger than the machine.
            _require([(part.reserved, part)], machine.installed_memory())
        if self.gpu:
            _require(_at_once([(each.reserved, each) for each in unmapped]), self.gpu)
            # A part passes through the machine's memory when it is made and when it is saved.
            _require([(part.written * (not part.mapped), part)], memory, self.resident, self.local_ranks)
        else:
            _require(_at_once([(each.written, each) for each in unmapped]), memory, self.resident, self.local_ranks)
        if addresses := machine.address_limit():
            on_host = [replace(each, elsewhere="") for each in parts if each.mapped or not self.gpu]
            _require(_at_once([(each.reserved, each) for each in on_host]), addresses, self.addressed)


_account: ContextVar[Account | None] = ContextVar("account", default=None)


@contextmanager
def accounted(local_ranks: int, accelerator: str, budget: Budget | None = None) -> Iterator[None]:
    """Goes round the building of one run's parts. Without a `budget`, every buffer is taken to fill."""
    account = Account(local_ranks, None if accelerator == "cpu" else machine.gpu_limit(), budget)
    account.resident, account.addressed = machine.in_use()
    token = _account.set(account)
    try:
        with allocating():
            yield
    finally:
        _account.reset(token)


def _current() -> Account:
    return _account.get() or Account()


def require_memory(floats: int, what: str, remedy: str, brief: bool = False) -> None:
    """For a part that lasts the whole run, or a `brief` one, of which only the largest counts."""
    _current().add(Part(what, remedy, FLOAT_BYTES * floats, FLOAT_BYTES * floats, brief))


def require_batch(episodes: int, length: int, floats_a_step: int, remedy: str) -> None:
    """For this rank's episodes of one iteration. They also tell how far the budget can fill later parts."""
    account = _current()
    account.batch = max(account.batch or 0, episodes)
    require_memory(episodes * length * floats_a_step, f"{episodes:,} episodes of {length:,} steps", remedy, brief=True)


def require_archive(cells: int, floats_a_cell: int, remedy: str) -> None:
    """An episode fills one cell at most, and every rank keeps the elites of all."""
    account, size = _current(), FLOAT_BYTES * floats_a_cell
    filled = int(min(cells, account.local_ranks * account.most_episodes(1)))
    account.add(Part(f"An archive of {cells:,} cells", remedy, cells * size, filled * size))
    copies = ARCHIVE_COPIES * filled * size
    # Outside a run's building, an archive only scores policies.
    if _account.get():
        account.add(Part(f"Saving {filled:,} elites", remedy, copies, copies, brief=True))


def require_replay(rows: int, floats_a_row: int, episode_length: int, folder: Path | None = None) -> None:
    """For a run's one replay buffer, which is in a file in `folder` if that is given."""
    account, size = _current(), FLOAT_BYTES * floats_a_row
    filled = int(min(rows, episode_length * account.most_episodes(episode_length)))
    # For a checkpoint, the first rank holds the others' rows too. Here each rank bears its share of that.
    written = filled * size * (2 * account.local_ranks - 1) // account.local_ranks
    what = f"A replay buffer of {rows:,} rows"
    if folder is None:
        part = Part(what, "`buffer_size`", rows * size, written, elsewhere=", or set `replay.storage=disk`")
    else:
        elsewhere, disk = ", or set `replay.folder` to a larger disk", shutil.disk_usage(folder)
        part = Part(
            what, "`buffer_size`", rows * size, written, mapped=not machine.is_in_memory(folder), elsewhere=elsewhere
        )
        _require([(part.reserved, part)], Limit(disk.total, f"the disk of {folder} holds {{}}"))
        _require([(written, part)], Limit(disk.free, f"the disk of {folder} has {{}} free"), ranks=account.local_ranks)
        second_map = Part("Saving the replay buffer", part.remedy, filled * size, 0, brief=True, mapped=True)
        account.add(second_map, "saved replay")
    account.add(part, "replay")


def _at_once(sizes: list[tuple[int, Part]]) -> list[tuple[int, Part]]:
    """The parts that live together at the peak, largest first."""
    ordered = sorted(sizes, key=lambda pair: -pair[0])
    largest_brief = next((pair for pair in ordered if pair[1].brief), None)
    return [pair for pair in ordered if not pair[1].brief or pair is largest_brief]


def _require(sizes: list[tuple[int, Part]], limit: Limit, in_use: int = 0, ranks: int = 1) -> None:
    """`sizes` are in bytes, largest first."""
    needed = ranks * (in_use + sum(size for size, _ in sizes))
    if needed <= limit.size or not any(size for size, _ in sizes):
        return
    (largest, first), has = sizes[0], described(limit)
    if largest > limit.size:
        raise InputError(
            f"{first.what} would need about {gigabytes(largest)}, and {has}. Lower {first.remedy}{first.elsewhere}."
        )
    named = [(size, part) for size, part in sizes[:NAMED_PARTS] if 20 * size >= largest]
    lines = [f"  {part.what}: {gigabytes(size)}. Lower {part.remedy}{part.elsewhere}." for size, part in named]
    if in_use:
        lines.append(f"  Python, its libraries and what it already holds: {gigabytes(in_use)}.")
    who, each = "This run", ""
    if ranks > 1:
        who, each = f"This machine's {ranks} ranks (`trainer.devices`)", " of each"
    raise InputError(
        "\n".join([f"{who} would need about {gigabytes(needed)}, and {has}. The largest parts{each}:", *lines])
    )


@contextmanager
def allocating() -> Iterator[None]:
    """Reports a size that no estimate foresaw, such as a minibatch's, when its allocation is refused."""
    remedy = "Lower the sizes that you raised, such as a batch_size."
    try:
        yield
    except MemoryError as error:
        raise InputError(f"This run needs more memory than this machine can give. {remedy}") from error
    except RuntimeError as error:
        if refused := re.search(r"tried to allocate (\d+) bytes", str(error)):
            size, place = gigabytes(int(refused[1])), "this machine"
        elif refused := re.search(r"CUDA out of memory. Tried to allocate ([\d.]+ \w+)", str(error)):
            size, place = refused[1], "the GPU"
        else:
            raise
        raise InputError(f"One tensor would need about {size}, more than {place} can give. {remedy}") from error


def described(limit: Limit) -> str:
    return limit.sentence.replace("{}", gigabytes(limit.size))


def gigabytes(size: int) -> str:
    if size >= 10**11:
        return f"{round(size, -9) // 10**9:,} GB"  # in integers: a size may be past any float
    return f"{size / 1e9:.1f} GB" if size >= 10**8 else f"{math.ceil(size / 1e6)} MB"
