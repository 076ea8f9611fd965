"""A function's results on one sample, and how much of them is rounding."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.usercode.check.numbers import (
    LEAST_EPS,
    coarsest_eps,
    is_float,
    like,
    reals,
    size_of,
    widened,
)
from difffuzz.usercode.check.sample import Leaf, Sample
from difffuzz.usercode.check.subject import Raised, Results, Subject
from difffuzz.usercode.check.trees import Path

NUDGES = 3


class Observation:
    def __init__(self, subject: Subject, sample: Sample, usual: Mapping[Path, float]) -> None:
        """`usual` has the size of each result on the first sample. Raises Raised."""
        self.subject, self.sample, self._usual = subject, sample, usual
        self.results = subject.results(sample)
        inputs = (leaf.values for leaf in sample.leaves.values())
        self.eps = max(coarsest_eps(*inputs, *self.results.values()), LEAST_EPS)

    @property
    def is_half(self) -> bool:
        """Whether an input or a result has a half type."""
        return self.eps > 2.0**-16

    @cached_property
    def wide(self) -> Results | None:
        """Of a run in float64, if the function has one."""
        with suppress(Raised):
            wide = self.subject.results(self.sample, wide=True)
            if shapes_of(wide) == shapes_of(self.results):
                return wide
        return None

    def size(self, path: Path) -> float:
        """A result that has vanished was still worked out from numbers of the usual size."""
        return max(size_of(reals((self.wide or self.results)[path])), self._usual.get(path, 0))

    def drift(self, path: Path) -> float:
        """How far rounding has moved a result."""
        return distance(self.results[path], self.wide[path]) if self.wide else 0

    def rounding(self, path: Path) -> float:
        """One rounding of a result, and what one rounding of each input does to it."""
        if not is_float(self.results[path]):
            return 0
        centre = (self.wide or self.results)[path]
        changes = (distance(each[path], centre) for each in self._nudged)
        return self.eps * self.size(path) + max(changes, default=0)

    @cached_property
    def _nudged(self) -> list[Results]:
        rng, wide = np.random.default_rng(0), self.wide is not None

        def nudge(_: Path, leaf: Leaf) -> Leaf:
            if not is_float(leaf.values):
                return leaf
            values = widened(leaf.values) if wide else leaf.values
            factors = 1 + self.eps * rng.choice([-1, 1], reals(values).size)
            return leaf.holding(like(values, reals(values) * factors))

        found = []
        for _ in range(NUDGES):
            with suppress(Raised):
                found.append(self.subject.results(self.sample.with_leaves(nudge), wide=wide))
        return [each for each in found if shapes_of(each) == shapes_of(self.results)]


def shapes_of(results: Results) -> list[tuple[int, ...]]:
    return [each.shape for each in results.values()]


def distance(left: Array, right: Array) -> float:
    """The largest, where both are finite."""
    left, right = alike(left, right)
    return size_of(left - right)


def alike(left: Array, right: Array) -> tuple[Array, Array]:
    """As real vectors of one length, though only one of them may be complex."""
    if np.iscomplexobj(left) != np.iscomplexobj(right):
        left, right = left.astype(complex), right.astype(complex)
    return reals(left), reals(right)
