"""Finite differences of the user's function, each with a bound on its own error."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.usercode.check.numbers import coarsest_eps, like, reals, typical
from difffuzz.usercode.check.observation import Observation, shapes_of
from difffuzz.usercode.check.subject import Raised, Results
from difffuzz.usercode.check.trees import Path

COARSEST_STEP = 2.0**-6  # times the input's size
STEP_RATIO = 16
# Errors that vanish by chance at one step do not also vanish at this share of it.
COMPANION = 0.61
ROUNDINGS = 8


class Estimate(NamedTuple):
    slope: float
    error: float

    def admits(self, slope: float, tolerance: float) -> bool:
        return abs(slope - self.slope) <= self.error + tolerance


class Differences:
    """Of the results' product with the cotangents, by one array. In float64 where that runs."""

    def __init__(self, seen: Observation, variable: Path, cotangents: Results) -> None:
        self._seen, self._variable, self._is_wide = seen, variable, seen.wide is not None
        self._sample = seen.sample.wide if self._is_wide else seen.sample
        self._leaf = self._sample.leaves[variable]
        self._paths, results = list(cotangents), seen.wide or seen.results
        self._weights = np.concatenate([reals(x) for x in cotangents.values()])
        self._centre = self._vector(results)
        self._eps = coarsest_eps(self._leaf.values, *results.values())
        self.point = reals(self._leaf.values)
        # A step along these moves each number by the same share of itself, or of a typical one.
        self.scales = np.maximum(np.abs(np.nan_to_num(self.point)), typical(self.point))
        self.scales *= np.isfinite(self.point)
        sizes = [np.full(reals(x).size, seen.size(path)) for path, x in cotangents.items()]
        self._usual = np.concatenate(sizes)
        # The size of gradient that results and inputs of these sizes suggest.
        total = np.abs(self._weights) @ self._usual
        self.natural_size = float(total / (self.scales.sum() or math.inf))

    @property
    def steps(self) -> list[float]:
        """The finest first."""
        finest = 2 * math.sqrt(self._eps)
        count = math.floor(math.log(COARSEST_STEP / finest, STEP_RATIO)) + 1
        return [finest * STEP_RATIO**power for power in range(count)]

    def at(self, step: float, direction: Array) -> Estimate:
        """The second difference bounds the error: it shows a kink, a jump, noise and curvature."""
        try:
            up, down = (self._moved(sign * step * direction) - self._centre for sign in (1, -1))
        except Raised:
            return Estimate(0, math.inf)
        weights = np.abs(self._weights)
        slope, bend = self._weights @ (up - down) / 2, weights @ np.abs(up + down)
        if (has_moved := (up != 0) | (down != 0)).any():
            rounded = np.linalg.norm((weights * self._usual)[has_moved]) + abs(slope) / step
        else:  # the steps inside may have swallowed the change
            rounded = weights.max(initial=0) * max(self._usual.max(initial=0), direction.max())
        error = (2 * bend + ROUNDINGS * self._eps * rounded) / step
        return Estimate(slope / step, error) if math.isfinite(error) else Estimate(0, math.inf)

    def converged(self, direction: Array) -> Iterator[Estimate]:
        """From coarse steps to fine, the best of each run of estimates that agree.

        There are several where the function rounds inside, or has detail finer than a step.
        """
        best = Estimate(0, math.inf)
        for step in reversed(self.steps):
            one, other = self.at(step, direction), self.at(step * COMPANION, direction)
            error = max(one.error, other.error) + 2 * abs(one.slope - other.slope)
            if not best.admits(one.slope, error):
                yield best
            elif error > best.error:
                continue
            best = Estimate(one.slope, error)
        yield best

    def _moved(self, change: Array) -> Array:
        leaf = self._leaf.holding(like(self._leaf.values, self.point + change))
        sample = self._sample.with_leaf(self._variable, leaf)
        results = self._seen.subject.results(sample, wide=self._is_wide)
        if shapes_of(results) != shapes_of(self._seen.results):
            raise Raised("its shapes changed")
        return self._vector(results)

    def _vector(self, results: Results) -> Array:
        numbers = np.concatenate([reals(results[path]) for path in self._paths])
        return np.where(self._weights != 0, numbers, 0)
