"""Starting a process, and how it ended."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from difffuzz.model.errors import CannotRun

# A person, a job scheduler or the kernel sends these. No faulty instruction raises one.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGXCPU", "SIGXFSZ")
# A failed allocation ends in an abort, an exit, a null pointer or a deadlock, and never in these.
NOT_FOR_LACK_OF_MEMORY = ("SIGFPE", "SIGILL")
MAX_INTERRUPTIONS = 4  # of one piece of work, before it is given up
_PARENT_DEATH_SIGNAL, _ADOPT_ORPHANS = 1, 36  # options of prctl(2)


def require_fork() -> None:
    if not hasattr(os, "fork"):
        raise CannotRun("workers need fork, which this system lacks; on Windows, use WSL")


def end_with_the_parent() -> None:
    """One that hangs, or has been stopped, cannot notice that its parent has gone."""
    _set_on_linux(_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def _set_on_linux(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value)


@contextmanager
def leaving_no_process() -> Iterator[None]:
    """Any that are started meanwhile end with the block, even where their own parent has died."""
    import psutil

    _set_on_linux(_ADOPT_ORPHANS, 1)
    before = set(psutil.Process().children())
    try:
        yield
    finally:
        for child in set(psutil.Process().children()) - before:
            with suppress(psutil.Error):
                for process in [*child.children(recursive=True), child]:
                    process.kill()


def cause_of_death(status: int) -> str:
    """Such as "SIGSEGV" for -11."""
    if status >= 0:
        return f"exit status {status}"
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")


def outside_cause(status: int) -> str | None:
    """What was done to a process with this exit status, unless its end was its own doing."""
    cause = cause_of_death(status)
    return f"was killed from outside ({cause})" if cause in _FROM_OUTSIDE else None
