"""Time limits that a run can keep to by the wall, or by a count of its work."""

import math
import time
from dataclasses import dataclass


class Clock:
    """Real time."""

    def now(self) -> float:
        return time.monotonic()

    def charge(self, seconds: float, once_for: str | None = None) -> None:
        """Say how long some work typically takes: always, or the first time for this key."""

    def deadline(self, seconds: float) -> "Deadline":
        return Deadline(self, self.now() + seconds)


class WorkClock(Clock):
    """It advances only by what is charged, so its deadlines cut off the same work anywhere."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._charged: set[str] = set()

    def now(self) -> float:
        return self._seconds

    def charge(self, seconds: float, once_for: str | None = None) -> None:
        self._seconds += 0 if once_for in self._charged else seconds
        if once_for is not None:
            self._charged.add(once_for)


@dataclass(frozen=True)
class Deadline:
    clock: Clock
    at: float

    @property
    def has_passed(self) -> bool:
        return self.clock.now() > self.at


WALL_CLOCK = Clock()
NEVER = Deadline(WALL_CLOCK, math.inf)
