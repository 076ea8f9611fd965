"""The backends of one command."""

from collections.abc import Callable, Sequence
from typing import Self

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import DIALECTS
from difffuzz.model.errors import BadInput, CannotRun

BACKENDS = tuple(DIALECTS)


def backend_names(requested: Sequence[str]) -> list[str]:
    """The requested backends, or all."""
    for name in requested:
        if name not in BACKENDS:
            hint = " (numpy runs SciPy too)" if name == "scipy" else ""
            raise BadInput(f"no backend is called {name!r}. There are: {', '.join(BACKENDS)}{hint}")
    return list(dict.fromkeys(requested or BACKENDS))


class Pool:
    """Starts them all at once, and ends them all when its `with` block does."""

    def __init__(self, names: Sequence[str]) -> None:
        self._started = {name: Backend(DIALECTS[name]) for name in names}
        self._without_vectors: dict[str, Backend] = {}
        self._twins: dict[str, Backend] = {}
        self._missing: dict[str, CannotRun] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for backends in (self._started, self._twins, self._without_vectors):
            for backend in backends.values():
                backend.close()

    def get(self, name: str) -> Backend:
        """Waits for its library. Raises CannotRun if there is none."""
        if name not in self._missing:
            try:
                _ = self._started[name].environment
                return self._started[name]
            except CannotRun as problem:
                self._missing[name] = problem
        raise self._missing[name]

    def ready(self, on_missing: Callable[[CannotRun], None]) -> list[Backend]:
        backends = []
        for name in self._started:
            try:
                backends.append(self.get(name))
            except CannotRun as problem:
                on_missing(problem)
        return backends

    def fresh(self, backend: Backend) -> Backend:
        """The same library in a process that has run nothing. What `backend` has compiled stays."""
        if backend.dialect.compiles:
            if backend.name not in self._twins:
                self._twins[backend.name] = Backend(backend.dialect)
            backend = self._twins[backend.name]
        backend.refresh()
        return backend

    def without_vectors(self, backend: Backend) -> Backend:
        """The same library with the CPU's vector instructions off. Starts on first use."""
        if backend.name not in self._without_vectors:
            overrides = backend.dialect.without_vectors(backend.environment.vectors)
            self._without_vectors[backend.name] = Backend(backend.dialect, overrides)
        return self._without_vectors[backend.name]
