"""The cores and the memory that this process may have, and the memory that it has."""

import os
import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")


class Limit(NamedTuple):
    size: int  # bytes
    sentence: str  # with {} for the size


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def installed_memory() -> Limit:
    return Limit(psutil.virtual_memory().total, "this machine has {}")


def memory_limit() -> Limit:
    """What this process shares with the machine's other ranks."""
    return min([installed_memory(), *(Limit(size, "this container or job may use {}") for size in _group_limits())])


def _group_limits() -> list[int]:
    """Those of this process's control group and of the groups above it, in version 1 or 2."""
    sizes = []
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group = PurePosixPath(path.lstrip("/"))
        for each in (group, *group.parents):
            # A container sees its own group as the root, and none of the folders on the way. No limit reads "max".
            with suppress(OSError, ValueError):
                file = GROUPS / controllers / each / ("memory.limit_in_bytes" if controllers else "memory.max")
                sizes.append(int(file.read_text()))
    return sizes


def address_limit() -> Limit | None:
    """Each process has its own. Only Linux enforces it."""
    if sys.platform != "linux":
        return None
    size = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return None if size == psutil.RLIM_INFINITY else Limit(size, "`ulimit -v` allows {}")


def gpu_limit() -> Limit | None:
    """The largest GPU's, since a Trainer has yet to choose one."""
    import torch

    sizes = [torch.cuda.get_device_properties(index).total_memory for index in range(torch.cuda.device_count())]
    return Limit(max(sizes), "the GPU has {}") if sizes else None


def in_use() -> tuple[int, int]:
    """The bytes of memory that this process shares with no file, and those of its address space."""
    usage = psutil.Process().memory_info()
    return usage.rss - getattr(usage, "shared", 0), usage.vms


def is_in_memory(folder: Path) -> bool:
    """Whether files there take up memory, as they do in many systems' /tmp."""
    folder = folder.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    # Of two mounts at one place, the later hides the earlier.
    deepest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return deepest is not None and deepest.fstype in ("tmpfs", "ramfs")
