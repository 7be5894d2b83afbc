"""The memory and cores that this process may use, which a container or a scheduler can limit.

The libraries that read control groups look only at the root one, so they miss the nested groups
of Slurm and systemd, and none says how much of a limit is still free.
"""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# A limit, the memory in use, and the prefix of the statistics that include nested groups.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),  # version 1
]
_QUOTA_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]
# A thread reserves about 100 MB for its stack, its heap and BLAS, and most must be left for data.
_ADDRESS_SPACE_PER_THREAD = 400 * 10**6
_NO_LIMIT = (OSError, ValueError)  # The file is missing, or says "max".


def free_memory(*, with_swap: bool = False) -> int:
    """The bytes that can still be allocated, under the tightest limit."""
    import psutil

    host = psutil.virtual_memory().available + (psutil.swap_memory().free if with_swap else 0)
    return max(min([int(host), *_rooms_in_address_space(), *_rooms_in_groups()]), 0)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    affordable = (room // _ADDRESS_SPACE_PER_THREAD for room in _rooms_in_address_space())
    return max(min([cores, *_quotas(), *affordable]), 1)


def _rooms_in_address_space() -> Iterator[int]:
    if sys.platform == "linux":  # Other systems have no such limits, or do not enforce them.
        import resource

        for kind, measure in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                import psutil

                yield limit - getattr(psutil.Process().memory_info(), measure)


def _rooms_in_groups() -> Iterator[int]:
    for group in _groups("memory"):
        for limit, used, prefix in _MEMORY_FILES:
            with suppress(*_NO_LIMIT):
                room = int((group / limit).read_text()) - int((group / used).read_text())
                yield room + _cached_files(group, prefix)


def _cached_files(group: Path, prefix: str) -> int:
    """Files that were read count as memory in use, but are dropped when it is needed."""
    with suppress(OSError):
        counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
        return sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return 0


@cache  # Every small task asks.
def _quotas() -> list[int]:
    """The cores' worth of time that each enclosing group is allowed."""
    quotas = []
    for group in _groups("cpu"):
        for names in _QUOTA_FILES:
            with suppress(*_NO_LIMIT):
                words = [word for name in names for word in (group / name).read_text().split()]
                quota, period = map(int, words)
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return quotas


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those around it.

    Some may not exist, since a container can see its own group in place of the root.
    """
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # Version 2 names none.
                root = _GROUPS / controller if controllers else _GROUPS
                own = PurePosixPath(name.lstrip("/"))
                yield from (root / place for place in (own, *own.parents))
