"""How long a timed search goes on."""

import time

# Shrinking stops the clock: for as long again as a short search, and for a tenth of a long one.
MIN_GRACE_SECONDS = 15.0
SHORT_SECONDS = 120.0
GRACE_SHARE = 0.1


class RunTimer:
    def __init__(self, seconds: float, elapsed: float = 0, stopped: float = 0) -> None:
        """`seconds` may be infinite. A run that is resumed has had some of its time."""
        self.stopped = stopped
        self._seconds = seconds
        self._start = time.monotonic() - elapsed
        self._grace = max(MIN_GRACE_SECONDS, min(seconds, SHORT_SECONDS), seconds * GRACE_SHARE)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def searched(self) -> float:
        return max(self.elapsed - min(self.stopped, self._grace), 0)

    @property
    def left(self) -> float:
        """Of the search."""
        return max(self._seconds - self.searched, 0)

    @property
    def left_to_shrink(self) -> float:
        """In which to start on shrinks."""
        return max(self._seconds + self._grace - self.elapsed, 0)
