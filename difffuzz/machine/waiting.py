"""Waiting for another process, by a clock that runs only while that process can.

So Ctrl-Z, a laptop's sleep, swapping or a crowded machine never make a call look like a hang.
"""

import select
import time
from contextlib import suppress
from typing import Protocol

STEP_SECONDS = 0.05  # between two looks at the process
MAX_STOPPED_SECONDS = 30.0


class Stopped(TimeoutError):
    """The process has long been unable to run, while this one could."""

    def __str__(self) -> str:
        return f"was stopped for over {MAX_STOPPED_SECONDS:g} s"


class Channel(Protocol):
    def fileno(self) -> int: ...


def answers_within(channel: Channel, pid: int, seconds: float) -> bool:
    """Whether the process writes to the channel, or closes it, in that time.

    Raises Stopped; or EOFError if it has died, and a child of its own holds the channel open.
    """
    poller = select.poll()  # `Connection.poll` takes as long as a small call does
    poller.register(channel, select.POLLIN)
    if poller.poll(1000 * STEP_SECONDS):
        return True
    clock = _RunningTime(pid)
    while clock.seconds + STEP_SECONDS < seconds:
        if poller.poll(1000 * STEP_SECONDS):
            return True
        clock.advance()
        if clock.has_ended and not poller.poll(1000 * STEP_SECONDS):
            raise EOFError
    return bool(poller.poll(0))


class _RunningTime:
    """The time that a process has spent on a CPU, or asleep of its own accord."""

    def __init__(self, pid: int) -> None:
        self.seconds = self._stopped = 0.0
        self._pid, self._looked_at = pid, time.monotonic()
        self._status, self._cpu_seconds = self._look()

    @property
    def has_ended(self) -> bool:
        return self._status in ("zombie", "dead")

    def advance(self) -> None:
        status_before, cpu_before, start = self._status, self._cpu_seconds, self._looked_at
        (self._status, self._cpu_seconds), self._looked_at = self._look(), time.monotonic()
        if self._cpu_seconds > cpu_before:  # several threads do not make time pass faster
            self.seconds += min(self._cpu_seconds - cpu_before, self._looked_at - start)
            self._stopped = 0
        elif self._status in ("stopped", "tracing-stop", "disk-sleep"):
            self._stopped += STEP_SECONDS
            if self._stopped > MAX_STOPPED_SECONDS:
                raise Stopped
        elif self._status == status_before != "running":  # which would be waiting for a CPU
            self.seconds += STEP_SECONDS  # a step that took longer was frozen along with us

    def _look(self) -> tuple[str, float]:
        import psutil

        with suppress(psutil.Error), (process := psutil.Process(self._pid)).oneshot():
            times = process.cpu_times()
            return process.status(), times.user + times.system
        return "unknown", 0
