"""Judging a result whose truth is an infinity, a NaN or a signed zero."""

import cmath
import math

from difffuzz.exact.number import Number, Pole, SignedZero
from difffuzz.model.dtypes import PyNumber

# For the finite part of a complex infinity, such as the quarter turn in log(i inf).
FINITE_PART_TOLERANCE = 1e-4


def matches(got: PyNumber, want: PyNumber, truth: Number) -> bool:
    """`want`, the rounded truth, has an inf or a NaN in it."""
    if isinstance(truth, Pole):
        return not cmath.isfinite(got)
    if has_free_parts(want, truth):
        return cmath.isinf(got) if cmath.isinf(want) else cmath.isnan(got)
    return all(
        math.isclose(ours, theirs, rel_tol=FINITE_PART_TOLERANCE)
        or (ours != ours and theirs != theirs)
        for ours, theirs in ((got.real, want.real), (got.imag, want.imag))
    )


def has_free_parts(want: PyNumber, truth: Number) -> bool:
    """Whether any complex infinity will do, or any complex NaN, as C99 G.3 has it."""
    return isinstance(want, complex) and (truth.is_finite or cmath.isnan(want))


def has_wrong_sign(got: PyNumber, truth: Number) -> bool:
    is_zero = isinstance(truth, SignedZero) and isinstance(got, float) and got == 0
    return is_zero and (math.copysign(1, got.real) < 0) != truth.signbit
