"""Running a program's text, and reading back the arrays that it keeps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from difffuzz.backends.backend import Backend
from difffuzz.backends.exceptions import Halted
from difffuzz.backends.packing import unpacked
from difffuzz.model.dtypes import Array, dtype_name
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Refused

EAGER_SECONDS = 30.0  # JAX compiles each step


class RefusedEagerly(InvalidCase):
    """The library does not take a step as it is spelled."""


class Observed(NamedTuple):
    """A library's array at one moment."""

    values: Array
    memory: Sequence[int] = ()  # its address and its strides in bytes, if it can be written to

    @property
    def dtype(self) -> str:
        return dtype_name(self.values.dtype)

    @property
    def addresses(self) -> Array:
        """Of its elements."""
        if not self.memory:
            return np.zeros(0, np.int64)
        start, *strides = self.memory
        places = np.indices(self.values.shape).reshape(len(strides), self.values.size)
        return np.asarray(start + np.array(strides, np.int64) @ places)

    @property
    def overlaps_itself(self) -> bool:
        return np.unique(addresses := self.addresses).size < addresses.size

    def overlaps(self, other: "Observed") -> bool:
        return bool(self.memory) and bool(np.isin(self.addresses, other.addresses).any())


class Finished(NamedTuple):
    kept: list[Observed]  # all that the lines have handed to `keep`
    rewrites: Sequence[tuple[str, Sequence[int]]]  # that a screen has noted, with their lines


def observe(
    backend: Backend, lines: Sequence[str], arrays: Sequence[Array], seconds: float
) -> Finished | Halted:
    reply = backend.ask({"program": "\n".join(lines)}, arrays, seconds)
    if isinstance(reply, Halted):
        return reply
    kept = [(unpacked(exported), memory) for exported, memory in reply["kept"]]
    dense = [Observed(x, y) for x, y in kept if isinstance(x, np.ndarray) and y is not None]
    if len(dense) < len(kept):
        return Halted(Refused("a result is no dense array"))
    return Finished(dense, reply["rewrites"])


def observe_eagerly(
    backend: Backend, lines: Sequence[str], arrays: Sequence[Array]
) -> list[Observed]:
    """Raises InvalidCase: a program that does not run eagerly says nothing of a compiler."""
    run = observe(backend, lines, arrays, EAGER_SECONDS)
    if isinstance(run, Halted):
        problem = RefusedEagerly if isinstance(run.outcome, Refused) else InvalidCase
        raise problem(run.outcome.message)
    return run.kept
