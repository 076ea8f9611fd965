"""The slopes of a function that can only be called, each with a bound on its own error."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from difffuzz.model.dtypes import Array
from difffuzz.model.vectors import typical

COARSEST_STEP = 2.0**-6  # times the input's size
STEP_RATIO = 16
# Errors that vanish by chance at one step do not also vanish at this share of it.
COMPANION = 0.61
STEP_ROUNDINGS = 8

GRADIENT_ROUNDINGS, HALF_GRADIENT_ROUNDINGS = 256, 8  # of the gradient's own size
NATURAL_ROUNDINGS = 16  # of the size that its terms may have had before they cancelled
MIN_SHARE = 1e-6  # a formula's constants are often given to float32's digits
CONVERGED = 0.25  # the most that an estimate's error may be of its slope
SURE = 1e-3


class Slope(NamedTuple):
    value: float
    error: float

    def admits(self, value: float, tolerance: float) -> bool:
        return abs(value - self.value) <= self.error + tolerance

    def per(self, step: float) -> "Slope":
        """For a direction of unit length, from that along one of this length."""
        return Slope(self.value / step, self.error / abs(step))

    @property
    def value_or_zero(self) -> float:
        """To report: zero, if the error bound cannot tell it from that."""
        return 0.0 if abs(self.value) <= self.error else self.value


class SlopeCheck(NamedTuple):
    """A derivative along one direction, beside the slope there."""

    direction: Array
    got: float
    want: Slope
    is_wrong: bool
    is_decided: bool = True
    tolerance: float = 0


def is_half_eps(eps: float) -> bool:
    return eps > 2.0**-16


def gradient_share(eps: float) -> float:
    """Of its own size, by which a sound gradient can be off."""
    roundings = HALF_GRADIENT_ROUNDINGS if is_half_eps(eps) else GRADIENT_ROUNDINGS
    return max(eps * roundings, MIN_SHARE)


class Slopes:
    """Finite differences of `weights @ function(x)` around `point`. All are vectors of float64.

    `function` gives None where it has no result, and `centre` at the point. It rounds to `eps`,
    and `usual` has the size of the numbers that each of its results was worked out from.
    """

    def __init__(
        self,
        function: Callable[[Array], Array | None],
        point: Array,
        centre: Array,
        weights: Array,
        usual: Array,
        eps: float,
    ) -> None:
        self._function, self._point, self._weights = function, point, weights
        self._centre, self._usual, self._eps = np.where(weights != 0, centre, 0), usual, eps
        # A step along these moves each number by the same share of itself, or of a typical one.
        self.scales = np.maximum(np.abs(np.nan_to_num(point)), typical(point)) * np.isfinite(point)
        # The size of gradient that results and inputs of these sizes suggest.
        self.natural_size = float(np.abs(weights) @ usual / (self.scales.sum() or math.inf))

    def check(self, got: float, direction: Array, size: float, eps: float) -> SlopeCheck:
        """`got` is the gradient times the direction. The gradient has this size, and this eps."""
        length = float(np.linalg.norm(direction))
        floor = NATURAL_ROUNDINGS * eps * self.natural_size
        tolerance = (gradient_share(eps) * size + floor) * length
        for step in self._steps[:1]:  # most often, that one settles it
            first = self._at(step, direction)
            if first.admits(got, tolerance) and first.error <= SURE * size * length + tolerance:
                return SlopeCheck(direction, got, first, is_wrong=False)
        slopes = list(self.converged(direction))
        best = min(slopes, key=lambda each: each.error)
        flat = (SURE * self.natural_size + MIN_SHARE * size) * length
        is_decided = best.error <= CONVERGED * abs(best.value) + flat
        is_wrong = is_decided and not any(each.admits(got, tolerance) for each in slopes)
        # Beside a pole, coarse steps agree on a slope that is not the one at the point.
        if is_wrong and (
            self._checked(self._steps[0], direction).admits(got, tolerance)
            or self._jumps(direction)
        ):
            is_wrong = is_decided = False
        return SlopeCheck(direction, got, best, is_wrong, is_decided, tolerance)

    def converged(self, direction: Array) -> Iterator[Slope]:
        """From coarse steps to fine, the best of each run of estimates that agree.

        There are several where the function rounds inside, or has detail finer than a step.
        """
        best = Slope(0, math.inf)
        for step in reversed(self._steps):
            slope = self._checked(step, direction)
            if not best.admits(*slope):
                yield best
            elif slope.error > best.error:
                continue
            best = slope
        yield best

    @property
    def _steps(self) -> list[float]:
        """The finest first."""
        finest = 2 * math.sqrt(self._eps)
        count = math.floor(math.log(COARSEST_STEP / finest, STEP_RATIO)) + 1
        return [finest * STEP_RATIO**power for power in range(count)]

    def _jumps(self, direction: Array) -> bool:
        """Whether the change stays as the step shrinks. Any slope may hide in so short a rise."""
        changes = [self._changes(self._steps[0] * x, direction) for x in (1, STEP_RATIO)]
        weights = np.abs(self._weights)
        fine, coarse = (math.inf if x is None else weights @ np.abs(x).sum(0) for x in changes)
        return bool(fine > max(coarse / 2, MIN_SHARE * weights @ self._usual))

    def _checked(self, step: float, direction: Array) -> Slope:
        one, other = self._at(step, direction), self._at(step * COMPANION, direction)
        return Slope(one.value, max(one.error, other.error) + 2 * abs(one.value - other.value))

    def _changes(self, step: float, direction: Array) -> Array | None:
        """Of the results, in two rows: for a step up and for a step down."""
        up, down = (self._function(self._point + sign * step * direction) for sign in (1, -1))
        if up is None or down is None:
            return None
        return np.asarray(np.where(self._weights != 0, [up, down], 0) - self._centre)

    def _at(self, step: float, direction: Array) -> Slope:
        """The second difference bounds the error: it shows a kink, a jump, noise and curvature."""
        if (changes := self._changes(step, direction)) is None:
            return Slope(0, math.inf)
        up, down = changes
        weights = np.abs(self._weights)
        slope, bend = self._weights @ (up - down) / 2, weights @ np.abs(up + down)
        if (has_moved := (up != 0) | (down != 0)).any():
            rounded = np.linalg.norm((weights * self._usual)[has_moved]) + abs(slope) / step
        else:  # the steps inside may have swallowed the change
            rounded = weights.max(initial=0) * max(self._usual.max(initial=0), direction.max())
        error = (2 * bend + STEP_ROUNDINGS * self._eps * rounded) / step
        return Slope(slope / step, error) if math.isfinite(error) else Slope(0, math.inf)
