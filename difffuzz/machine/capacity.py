"""The cores and the memory that this process may use, in a container or a batch job too."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for folder in _cgroups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match _numbers(folder, files):
                case [quota, period] if quota > 0:
                    limits.append(max(round(quota / period), 1))
    return min(limits)


def usable_memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups("memory"):
        for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder, [file])
    return min(limits)


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's own and all above it, as the limit of any one binds. In version 1 each
    controller has a tree of its own, and in version 2 they share one."""
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = PurePosixPath(name.lstrip("/"))
                root = CGROUPS / controller if controllers else CGROUPS
                yield from (root / each for each in (own, *own.parents))


def _numbers(folder: Path, files: list[str]) -> list[int]:
    """Empty where a file is missing, or says "max"."""
    with suppress(OSError, ValueError):
        return [int(word) for file in files for word in (folder / file).read_text().split()]
    return []
