"""A function's results on one sample, and how much of them is rounding."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import (
    MIN_EPS,
    coarsest_eps,
    is_float,
    reals,
    size_of,
)
from difffuzz.oracles.conditioning import Conditioning
from difffuzz.usercode.check.function.under_test import Raised, Results, Subject
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.trees import Path


class Observation:
    def __init__(self, subject: Subject, sample: Sample, usual: Mapping[Path, float]) -> None:
        """`usual` has the size of each result on the first sample. Raises Raised."""
        self.subject, self.sample, self._usual = subject, sample, usual
        self.results = subject.results(sample)
        inputs = (leaf.values for leaf in sample.leaves.values())
        self.eps = max(coarsest_eps(*inputs, *self.results.values()), MIN_EPS)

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
        changes = self._conditioning.changes
        change = size_of(changes[list(self.results).index(path)]) if changes else 0
        return self.eps * self.size(path) + change

    @cached_property
    def _conditioning(self) -> Conditioning:
        is_wide = self.wide is not None
        sample, centre = self.sample.wide if is_wide else self.sample, self.wide or self.results
        results = [reals(each) for each in centre.values()]

        def evaluate(arrays: Sequence[Array]) -> list[Array] | None:
            by_path = dict(zip(sample.leaves, arrays, strict=True))
            nudged = sample.with_leaves(lambda path, leaf: leaf.holding(by_path[path]))
            with suppress(Raised):
                found = [reals(x) for x in self.subject.results(nudged, wide=is_wide).values()]
                return found if [x.size for x in found] == [x.size for x in results] else None
            return None

        inputs = [leaf.values for leaf in sample.leaves.values()]
        return Conditioning(evaluate, inputs, results, self.eps)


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
