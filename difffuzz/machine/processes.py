"""Starting a process, and how it ended."""

import os
import signal

from difffuzz.model.errors import CannotRun

# A person, a job scheduler or the kernel sends these. No faulty instruction raises one.
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGXCPU", "SIGXFSZ")
# A failed allocation ends in an abort, an exit, a null pointer or a deadlock, and never in these.
NOT_FOR_LACK_OF_MEMORY = ("SIGFPE", "SIGILL")
MAX_INTERRUPTIONS = 4  # of one piece of work, before it is given up


def require_fork() -> None:
    if not hasattr(os, "fork"):
        raise CannotRun("workers need fork, which this system lacks; on Windows, use WSL")


def cause_of_death(status: int) -> str:
    """Such as "SIGSEGV" for -11."""
    if status >= 0:
        return f"exit status {status}"
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")


def outside_cause(status: int) -> str | None:
    """What was done to a process with this exit status, unless its end was its own doing."""
    cause = cause_of_death(status)
    return f"was killed from outside ({cause})" if cause in _FROM_OUTSIDE else None
