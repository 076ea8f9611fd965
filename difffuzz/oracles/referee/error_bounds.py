"""The error that an op of many steps can gather, from its steps or from its norms."""

from flint import arb

from difffuzz.exact.number import Ball, Unspecified
from difffuzz.exact.rounding import parts
from difffuzz.exact.steps import Rounding
from difffuzz.model.dtypes import FloatFormat, float_format, is_inexact
from difffuzz.oracles.referee.element import Element
from difffuzz.oracles.referee.expectation import Expectation, accumulator_for

NORMWISE_EPS = 16
HALF_NORMWISE_EPS = 4
# Inside a factorisation or a transform, numbers are squared and steps are far smaller than ends.
_NORMWISE_MARGIN = 2**10


def working_dtype(expectation: Expectation) -> str:
    """A result may be wider than its inputs, and have been worked out in their dtype."""
    case = expectation.case
    is_narrower = (
        is_inexact(case.dtype)
        and "dtype" not in case.options
        and float_format(case.dtype).digits < float_format(expectation.dtype).digits
    )
    return case.dtype if is_narrower else expectation.dtype


def rounding_in(dtype: str, *, flushes: bool, in_sequence: bool = False) -> Rounding:
    limits, accumulator = float_format(dtype), float_format(accumulator_for(dtype))
    underflow = max(accumulator.tiny if flushes else 0, limits.smallest)
    return Rounding(limits, accumulator, underflow, in_sequence)


def stepwise_error(element: Element, rounding: Rounding) -> Ball:
    """Afterwards `rounding` says whether a step may have overflowed."""
    result = element.under(rounding)
    if not result.is_finite:
        return arb(0)
    if not result.value.is_finite():
        raise Unspecified("rounding could take a step of it to a pole, or out of its domain")
    return max(part.rad() for part in parts(result))


def normwise_error(element: Element, limits: FloatFormat) -> Ball:
    size = element.scale.size
    sizes = [max(abs(x.value.real), abs(x.value.imag)) for x in element.inputs]
    largest = max(sizes, default=0)
    is_moderate = not largest or limits.tiny**0.5 < largest < limits.largest**0.5
    fits = size.is_zero() or limits.tiny / limits.eps < size < limits.largest / _NORMWISE_MARGIN
    if not (is_moderate and (fits or (limits.is_half and size < limits.largest))):
        raise Unspecified("a step of it may leave the dtype's range")
    return size * limits.eps * (HALF_NORMWISE_EPS if limits.is_half else NORMWISE_EPS)
