"""What moving each input by about an ULP does to a function that can only be called."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from math import inf

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import is_float, like, reals

# The numbers of each result, as `reals` has them; None where the function does not give them.
Evaluate = Callable[[Sequence[Array]], Sequence[Array] | None]

RANDOM_NUDGES = 3


class Conditioning:
    """Rounding an input or a step is much like moving the inputs, so this sets a tolerance."""

    def __init__(
        self,
        evaluate: Evaluate,
        inputs: Sequence[Array],
        results: Sequence[Array],
        eps: float,
        nudges: Sequence[Sequence[Array]] = (),
    ) -> None:
        """`nudges` replace the usual ones. Each says by how many eps to move each input number."""
        self._nudges = nudges
        self._evaluate, self._inputs, self._results, self._eps = evaluate, inputs, results, eps

    @cached_property
    def changes(self) -> list[Array] | None:
        """For each result, the most that each number moves. None if no nudged call succeeds.

        The change is infinite where a number stops or starts being finite.
        """
        if not (found := list(filter(None, map(self._evaluate, self._nudged())))):
            return None
        by_result = zip(self._results, zip(*found, strict=True), strict=True)
        return [np.max([_gaps(centre, x) for x in moved], axis=0) for centre, moved in by_result]

    def _nudged(self) -> Iterator[list[Array]]:
        """Each pattern goes both ways, so that a tie breaks both ways.

        In the first, all numbers rise: the terms of a sum then add up, though their values cancel.
        """
        rng, sizes = np.random.default_rng(0), [reals(x).size for x in self._inputs]
        patterns = [[np.sign(np.nan_to_num(reals(x))) for x in self._inputs]]
        for _ in range(RANDOM_NUDGES):
            patterns.append([rng.choice([-1, 1], n) * rng.uniform(1, 1.5, n) for n in sizes])
        usual = product(patterns, (self._eps, -self._eps))
        for pattern, eps in product(self._nudges, [self._eps]) if self._nudges else usual:
            yield [_scaled(x, 1 + eps * by) for x, by in zip(self._inputs, pattern, strict=True)]


def _scaled(array: Array, factors: Array) -> Array:
    with np.errstate(all="ignore"):
        return like(array, reals(array) * factors) if is_float(array) else array


def _gaps(left: Array, right: Array) -> Array:
    with np.errstate(all="ignore"):
        is_same = (left == right) | (np.isnan(left) & np.isnan(right))
        return np.where(is_same, 0, np.nan_to_num(np.abs(left - right), nan=inf, posinf=inf))
