"""From exact numbers to the values of a dtype."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from flint import acb, arb, ctx

from difffuzz.exact.number import Number, OutOfReach, SignedZero, Unspecified
from difffuzz.model.dtypes import FloatFormat, PyNumber, float_format, integer_range, kind

# The last holds any product of float64s, and sums of them, exactly. It also bounds the work.
PRECISIONS = (128, 384, 1280, 2560, 8192)
_TIGHT_BITS = 80
_NEGLIGIBLE = arb((1, -1074 - _TIGHT_BITS))
BEYOND_ANY_DTYPE = arb((1, 1025))


def evaluate(
    compute: Callable[[], Any], *, least_precision: int = 0, negligible: Any = _NEGLIGIBLE
) -> Number:
    """Run `compute` at rising precision until its ball is far tighter than any dtype."""
    is_tight = partial(_is_tight, negligible=negligible)
    for precision in (each for each in PRECISIONS if each >= least_precision):
        with ctx.workprec(precision):
            number = Number.of(compute())
            if not number.is_finite or all(map(is_tight, parts(number))):
                return number
            if number.is_complex and precision > PRECISIONS[0] and is_tight(number.value):
                # One part is lost beside the other, and complex errors are judged by their norm.
                return Number(acb(*(0 if x.contains(0) else x for x in parts(number))))
    raise OutOfReach(f"no tight ball at {PRECISIONS[-1]} bits")


def parts(number: Number) -> tuple[Any, ...]:
    return (number.value.real, number.value.imag) if number.is_complex else (number.value,)


def round_to(number: Number, dtype: str) -> PyNumber:
    """The nearest value of the dtype. Integers wrap, as they do in every library."""
    if kind(dtype) == "bool":
        return not number.is_zero
    real, imag, *_ = (*parts(number), arb(0))
    if kind(dtype) == "complex":
        limits = float_format(dtype)
        return complex(_round_float(real, limits), _round_float(imag, limits))
    if imag != 0 or (number.is_complex and not number.is_finite):
        raise Unspecified("a complex value in a real dtype")
    if kind(dtype) == "float":
        if isinstance(number, SignedZero):
            return float(number.plain)
        return _round_float(real, float_format(dtype))
    if not number.is_finite or not real.is_integer():
        raise Unspecified("a fraction in an integer dtype")
    low, high = integer_range(dtype)
    return (int(real.unique_fmpz()) - low) % (high - low + 1) + low


def ulp(value: float, limits: FloatFormat) -> float:
    """The gap from `value` to the next float away from zero."""
    exponent = math.frexp(min(max(abs(value), limits.tiny), limits.largest))[1]
    return math.ldexp(1.0, exponent - limits.digits)


def clamped(ball: Any, limits: FloatFormat) -> Any:
    """Whatever overflows counts as the float after the last."""
    if isinstance(ball, acb):
        return acb(clamped(ball.real, limits), clamped(ball.imag, limits))
    if abs(ball) < limits.largest:
        return ball
    edge = arb(limits.largest) + ulp(limits.largest, limits)
    return edge if ball > edge else -edge if ball < -edge else ball


def _is_tight(ball: Any, negligible: Any) -> bool:
    if not ball.is_finite():
        return False
    is_real = isinstance(ball, arb)
    return bool(
        ball.rel_accuracy_bits() >= _TIGHT_BITS
        or ball.rad() < negligible
        or (is_real and ball.abs_lower() > BEYOND_ANY_DTYPE)
    )


def _round_float(ball: Any, limits: FloatFormat) -> float:
    """Round half to even in integer arithmetic: a detour through float64 would round twice."""
    if isinstance(ball, float):
        if not math.isfinite(ball):
            return ball
        ball = arb(ball)
    signed, exponent = map(int, ball.mid().man_exp())
    significand, sign = abs(signed), -1.0 if signed < 0 else 1.0
    top = exponent + significand.bit_length()
    lowest_bit = max(top - limits.digits, math.frexp(limits.smallest)[1] - 1)
    if top < lowest_bit:
        return 0.0
    if (dropped := lowest_bit - exponent) > 0:
        significand, rest = divmod(significand, 1 << dropped)
        half = 1 << (dropped - 1)
        significand += rest > half or (rest == half and significand % 2 == 1)
        exponent = lowest_bit
    if exponent + significand.bit_length() > math.frexp(limits.largest)[1]:
        return sign * math.inf
    return sign * math.ldexp(significand, exponent) if significand else 0.0
