"""The caps that `ulimit` puts on a process's memory. Past one, a sound library may well crash."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Threads, compilers and libraries that load on first use take so much, whatever the arrays.
MIN_SPARE_BYTES = 2**29
BYTES_PER_ELEMENT = 128  # with its copies, its wider forms and its derivatives

# Each with the column of /proc/PID/statm that counts against it.
_CAPS = (("RLIMIT_AS", "ulimit -v", 0), ("RLIMIT_DATA", "ulimit -d", 5))


class Cap(NamedTuple):
    setting: str
    size: int
    spare: int

    def __str__(self) -> str:
        return f"memory is capped at {size_text(self.size)} ({self.setting})"

    def is_tight_for(self, elements: int) -> bool:
        return self.spare < MIN_SPARE_BYTES + BYTES_PER_ELEMENT * elements


def memory_cap(pid: int | None = None) -> Cap | None:
    """The one that a process, by default this one, is nearest to."""
    caps, pid = [], pid or os.getpid()
    if sys.platform == "linux":  # the others do not enforce these
        with suppress(OSError, ImportError):  # it may have gone, or there is no room to import
            import resource

            for limit, setting, column in _CAPS:
                size, _ = resource.prlimit(pid, getattr(resource, limit))
                if size != resource.RLIM_INFINITY:
                    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[column])
                    caps.append(Cap(setting, size, size - pages * resource.getpagesize()))
    return min(caps, key=lambda cap: cap.spare, default=None)


def with_any_cap(problem: str) -> str:
    return f"{problem}; {cap}" if (cap := memory_cap()) else problem


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
