"""The backends of one command."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from difffuzz.backends.backend import Backend
from difffuzz.backends.spec import Spec
from difffuzz.model.clock import WALL_CLOCK, Clock
from difffuzz.model.errors import CannotRun
from difffuzz.ops.stand_ins import StandIn


class Pool:
    """Starts them `at_once`, or else each on first use. All end when its `with` block does."""

    def __init__(
        self, names: Sequence[str], stand_ins: Sequence[StandIn] = (), *, at_once: bool = True
    ) -> None:
        self.stand_ins = stand_ins
        self.clock: Clock = WALL_CLOCK  # that limits the work done with them
        self._names = names
        self._started: dict[str, Backend] = {}
        self.start(names if at_once else ())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._started:
            self._started.popitem()[1].close()

    def start(self, names: Sequence[str]) -> None:
        """Their libraries are imported in the background."""
        for name in (name for name in names if name not in self._started):
            self._started[name] = Backend(Spec.parse(name), self)

    def get(self, name: str) -> Backend:
        """Starts it if need be, and waits for its library. Raises CannotRun if there is none."""
        self.start([name])
        _ = self._started[name].environment
        return self._started[name]

    @contextmanager
    def timed_by(self, clock: Clock) -> Iterator[None]:
        before, self.clock = self.clock, clock
        try:
            yield
        finally:
            self.clock = before

    def importing(self) -> list[str]:
        """Those for which `get` would have to wait."""
        return [x for x in self._names if x in self._started and self._started[x].is_importing]

    def ready(
        self, on_missing: Callable[[CannotRun], None], without: Collection[str] = ()
    ) -> list[Backend]:
        """Waits for all but those to go `without`."""
        backends = []
        for name in (name for name in self._names if name not in without):
            try:
                backends.append(self.get(name))
            except CannotRun as problem:
                on_missing(problem)
        return backends

    def take_incidents(self) -> Counter[str]:
        """What the machine has done to the workers since the last call."""
        incidents: Counter[str] = Counter()
        for backend in self._started.values():
            incidents += backend.incidents
            backend.incidents.clear()
        return incidents

    def plain(self, backend: Backend) -> Backend | None:
        """Of a variant: the same install, run in the plain way."""
        return self.get(backend.spec.with_variant("").name) if backend.dialect.variant else None
