"""A function's results on one sample, and how much of them is rounding."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import MIN_EPS, coarsest_eps, is_float, reals, size_of
from difffuzz.oracles.conditioning import Conditioning
from difffuzz.oracles.slopes import is_half_eps
from difffuzz.usercode.check.function.under_test import FunctionRaised, FunctionUnderTest, Results
from difffuzz.usercode.check.inputs.sample import Leaf, Sample
from difffuzz.usercode.check.inputs.trees import KeyPath

NUDGES = 3  # calls on inputs that are an eps away, to measure the function's conditioning


class Observation:
    def __init__(
        self, function: FunctionUnderTest, sample: Sample, first_sizes: Mapping[KeyPath, float]
    ) -> None:
        """Calls the function. `first_sizes` are its results' on the first sample.

        Raises FunctionRaised.
        """
        self.function, self.sample, self._first_sizes = function, sample, first_sizes
        self.results = function.results(sample)
        inputs = (leaf.values for leaf in sample.leaves.values())
        self.eps = max(coarsest_eps(*inputs, *self.results.values()), MIN_EPS)

    @property
    def is_half(self) -> bool:
        """Whether an input or a result has a half type."""
        return is_half_eps(self.eps)

    @cached_property
    def wide(self) -> Results | None:
        """The results in float64, or None if the function does not run that way."""
        with suppress(FunctionRaised):
            wide = self.function.results(self.sample, wide=True)
            if shapes_of(wide) == shapes_of(self.results):
                return wide
        return None

    def size(self, path: KeyPath) -> float:
        """At least that on the first sample, since a result may be small only by cancellation."""
        return max(
            size_of(reals((self.wide or self.results)[path])), self._first_sizes.get(path, 0)
        )

    def wide_gap(self, path: KeyPath) -> float:
        """How far a result is from that of the run in float64."""
        return distance(self.results[path], self.wide[path]) if self.wide else 0

    def rounding(self, path: KeyPath) -> float:
        """The unit of tolerances: eps of the result, plus the effect of eps in each input."""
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
            nudged = sample.with_leaves(lambda path, leaf: leaf.with_values(by_path[path]))
            with suppress(FunctionRaised):
                found = [reals(x) for x in self.function.results(nudged, wide=is_wide).values()]
                if [x.size for x in found] == [x.size for x in results]:
                    # At the edge of a domain, the nudges that stay inside it still count.
                    pairs = zip(found, results, strict=True)
                    return [np.where(np.isfinite(x), x, unmoved) for x, unmoved in pairs]
            return None

        inputs = [leaf.values for leaf in sample.leaves.values()]
        # The engine's own nudges are larger, and would hide a variance that cancels to nothing.
        rng = np.random.default_rng(0)
        nudges = [_random_signs(sample, rng) for _ in range(NUDGES)]
        return Conditioning(evaluate, inputs, results, self.eps, nudges)


def _random_signs(sample: Sample, rng: np.random.Generator) -> list[Array]:
    """For each leaf, 1 or -1 for each of its floats."""

    def signs(_: KeyPath, leaf: Leaf) -> Leaf:
        return Leaf(rng.choice([-1, 1], reals(leaf.values).size if is_float(leaf.values) else 0))

    return [leaf.values for leaf in sample.with_leaves(signs).leaves.values()]


def shapes_of(results: Results) -> list[tuple[int, ...]]:
    return [each.shape for each in results.values()]


def paired(ours: Results, theirs: Results) -> list[KeyPath]:
    """For each of our results, the other's: of the same keys and fields, or else in order."""
    return list(ours) if ours.keys() == theirs.keys() else list(theirs)


def distance(left: Array, right: Array) -> float:
    """The largest difference, over the elements that are finite in both."""
    left, right = as_reals(left, right)
    return size_of(left - right)


def as_reals(left: Array, right: Array) -> tuple[Array, Array]:
    """As real vectors of one length, though only one of them may be complex."""
    if np.iscomplexobj(left) != np.iscomplexobj(right):
        left, right = left.astype(complex), right.astype(complex)
    return reals(left), reals(right)
