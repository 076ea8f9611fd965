"""How far a number is from the one that was expected."""

import cmath
import math
from typing import Any

from flint import acb, arb, ctx

from difffuzz.exact.number import Number
from difffuzz.exact.rounding import PRECISIONS, clamped, round_to, ulp
from difffuzz.model import numerals
from difffuzz.model.dtypes import FloatFormat, PyNumber, float_format, is_inexact

# A step inside a function can be this much smaller than its result, and be flushed to zero.
FLUSH_MARGIN = 4
# Below this, ordinary implementations of functions such as gelu drown the report.
FUNCTION_ULPS = 256


def distance(got: PyNumber, truth: Number, limits: FloatFormat) -> Any:
    """The larger of the real and imaginary errors. Infinity counts as the float after the last."""
    sides = (
        arb(x) if math.isfinite(x) else arb(math.copysign(2, x)) * limits.largest
        for x in (got.real, got.imag)
    )
    error = clamped(acb(*sides), limits) - clamped(truth.value, limits)
    return abs(error.real).max(abs(error.imag))


def error_in_ulp(got: PyNumber, truth: Number, dtype: str) -> float | None:
    """None where either is not a finite number."""
    if not (is_inexact(dtype) and cmath.isfinite(got) and cmath.isfinite(round_to(truth, dtype))):
        return None
    with ctx.workprec(PRECISIONS[0]):
        limits = float_format(dtype)
        return float(distance(got, truth, limits) / ulp(float(abs(truth.value)), limits))


def as_printed(allowed: Any, truth: Number, dtype: str, got: PyNumber) -> float:
    """A tolerance around the truth as a snippet has it, which `got` still exceeds."""
    if allowed.is_zero() or not cmath.isfinite(want := round_to(truth, dtype)):
        return 0.0
    printed = complex(numerals.write(want, dtype))
    allowed += distance(printed, truth, float_format(dtype))
    allowed *= 1.5 if truth.is_complex else 1  # a snippet takes both parts together
    error = abs(acb(got) - acb(printed)) if cmath.isfinite(got) else math.inf
    # Two digits read well in a snippet; the margins keep them from rounding the wrong way.
    return min(float(f"{min(float(allowed) * 1.06, float(error) * 0.94):.2g}"), 1e308)
