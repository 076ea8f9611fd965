"""Where an argument of a routine lies."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from difffuzz.exact.number import Number, Unspecified
from difffuzz.model.dtypes import Array, Shape

ORDINARY = 8  # most numbers are no larger


class Span(NamedTuple):
    """Its ends are included, and float32 holds them."""

    low: float
    high: float
    is_count: bool = False  # the formula gets an int
    is_floored: bool = False  # a count that may come with a fraction
    may_be_complex: bool = False  # off the real axis, where the cuts are

    def draw(self, rng: np.random.Generator, shape: Shape, *, is_complex: bool) -> Array:
        real = self._reals(rng, shape)
        if is_complex and self.may_be_complex:
            return np.asarray(real + 1j * rng.uniform(1 / 8, 4, shape) * rng.choice([-1, 1], shape))
        return real

    def _reals(self, rng: np.random.Generator, shape: Shape) -> Array:
        near = max(self.low, -ORDINARY), min(self.high, max(self.low, 0) + ORDINARY)
        low, high = (self.low, self.high) if rng.random() < 0.25 else near
        if self.is_count:
            fractions = rng.choice([0, 0, 0.25, 0.75], shape) * self.is_floored
            counts = rng.integers(int(low), int(high) + 1, shape)
            return np.asarray(np.minimum(counts + fractions, high))
        values, sort = rng.uniform(low, high, shape), rng.random(shape)
        values = np.where(sort < 0.12, np.round(2 * values) / 2, values)
        if self.low < 1 / 8:
            values = np.where(sort > 0.94, values * 2 ** rng.uniform(-12, 0, shape), values)
        return np.asarray(np.clip(values, self.low, self.high))

    def holds(self, values: Array) -> bool:
        is_within = (values.real >= self.low) & (values.real <= self.high)
        if values.dtype.kind == "c":
            is_off_axis = (abs(values.imag) >= 1 / 8) & (abs(values.imag) <= ORDINARY)
            return self.may_be_complex and bool(np.all(is_within & is_off_axis))
        if self.is_count:
            return bool(np.all(is_within & (self.is_floored or values == np.floor(values))))
        return bool(np.all(is_within | np.isnan(values)))

    def read(self, x: Number) -> Any:
        """No rounding moves a count, or takes a number out of its domain."""
        is_moved = isinstance(x.plain, Fraction)
        if is_moved and (self.is_count or not self.low <= x.plain <= self.high):
            raise Unspecified("outside the function's domain")
        return int(x.plain) if self.is_count else x.value


def counts(low: int, high: int) -> Span:
    return Span(low, high, is_count=True)


def up_to(high: float) -> Span:
    """Positive numbers."""
    return Span(2.0**-10, high)


def within(size: float) -> Span:
    return Span(-size, size)


def or_complex(span: Span) -> Span:
    return span._replace(may_be_complex=True)


UNIT = Span(0, 1)
