"""Saving and restoring the global random generators, which a function may draw from."""

import pickle
import random
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from difffuzz.backends.runtime import Runtime
from difffuzz.usercode.check.function.runtimes import imported_runtimes


class RngState(NamedTuple):
    python: Any
    libraries: Mapping[Runtime, Any]

    @classmethod
    def now(cls) -> Self:
        return cls(random.getstate(), {each: each.rng_state() for each in imported_runtimes()})

    def restore(self) -> None:
        random.setstate(self.python)
        for runtime, state in self.libraries.items():
            runtime.set_rng_state(state)

    @property
    def has_changed(self) -> bool:
        """Whether anything has been drawn since it was saved."""
        return self._bytes != self.now()._bytes

    @property
    def _bytes(self) -> bytes:
        states = [state for state in self.libraries.values() if state is not None]
        return pickle.dumps([self.python, *states])
