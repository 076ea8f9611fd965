"""What `compare` needs of a graph, from either compiler."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from difffuzz.model.dtypes import Array, dtype_name, float_format

MAX_EXACT = 64  # a whole number up to this is taken to be exact, as a mask or a count is


class Step(NamedTuple):
    name: str
    lines: Sequence[tuple[str, int]]  # that asked for it, the innermost first
    module: str


class Graph(Protocol):
    """With its inputs. A run gives its results, or if it is to `stop` after so many steps, the
    values that the later steps read."""

    @property
    def steps(self) -> Sequence[Step]: ...

    @property
    def elements(self) -> int:
        """Of its inputs."""

    @property
    def is_random(self) -> bool:
        """Whether its compiler draws other numbers. It is known once it has been run."""

    def eager(self, stop: int | None, rng: np.random.Generator | None) -> list[Array]:
        """With `rng`, each input and each step's result is moved as `rounding_noise` says."""

    def compiled(self, stop: int | None) -> list[Array]: ...


def rounding_noise(values: Array, rng: np.random.Generator) -> Array:
    """Factors that move each float about as far as rounding it another way would."""
    eps, wide = float_format(dtype_name(values.dtype)).eps, values.astype("complex128")
    is_exact = (wide == np.round(wide)) & (np.abs(wide) <= MAX_EXACT)
    return np.asarray(1 + 2 * eps * rng.integers(-1, 2, values.shape) * ~is_exact, values.dtype)
