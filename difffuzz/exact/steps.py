"""Running a formula as a library would, to learn how much error its steps can gather.

While a `Rounding` is in force, each step widens its ball by what rounding could add. Ball
arithmetic carries that through the later steps, so the last radius bounds the error.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from flint import acb, arb

from difffuzz.model.dtypes import FloatFormat

# A library takes other steps than the formula, and perhaps more of them.
STEP_EPS = 2
FUNCTION_EPS = 32  # vector code for exp and log gives up some digits
HALF_FUNCTION_EPS = 2
OVERFLOW_MARGIN = 4


@dataclass
class Rounding:
    limits: FloatFormat
    accumulator: FloatFormat  # of a sum that is not in sequence
    underflow: float
    adds_in_sequence: bool = False
    left_range: bool = False  # some step may have overflowed

    def step(self, ball: Any, count: float = 1) -> Any:
        return self._widened(ball, abs(ball), count * STEP_EPS * self.limits.eps)

    def function(self, ball: Any) -> Any:
        eps = HALF_FUNCTION_EPS if self.limits.is_half else FUNCTION_EPS
        return self.step(ball, eps / STEP_EPS)

    def sum(self, ball: Any, size: Any, terms: int, *, in_sequence: bool) -> Any:
        """`size` is the sum of the terms' absolute values."""
        if in_sequence or self.adds_in_sequence:
            return self._widened(ball, size, (terms + 1) * self.limits.eps)
        return self.step(self._widened(ball, size, 2 * math.sqrt(terms) * self.accumulator.eps))

    def _widened(self, ball: Any, size: Any, share: float) -> Any:
        if size.is_zero():
            return ball
        self.left_range |= not size * (1 + share) * OVERFLOW_MARGIN < self.limits.largest
        return widened(ball, size * share + self.underflow)


def widened(ball: Any, radius: Any) -> Any:
    error = arb(0, radius.upper()) if radius.is_finite() else arb.nan()
    return ball + (acb(error, error) if isinstance(ball, acb) else error)


_in_force: ContextVar[Rounding | None] = ContextVar("rounding", default=None)
in_force = _in_force.get


@contextmanager
def under(rounding: Rounding | None) -> Iterator[None]:
    token = _in_force.set(rounding)
    try:
        yield
    finally:
        _in_force.reset(token)
