"""The namespace for formulas over arrays of exact numbers.

Each function counts as one step of a `Rounding`. Arithmetic on the arrays is NumPy's own.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from flint import arb

from difffuzz.exact import functions, steps
from difffuzz.exact.magnitude import Magnitude
from difffuzz.exact.number import NAN, Ball, Number, Unspecified
from difffuzz.model.dtypes import Array

MAX_UFUNC_OPERANDS = 32


class Counted(np.ndarray):
    """The distinct terms of a long array, each standing for `counts` equal ones."""

    counts: list[int]

    def __array_finalize__(self, source: Any) -> None:
        self.counts = getattr(source, "counts", [])


def with_counts(terms: Array) -> Iterable[tuple[Any, int]]:
    counts = terms.counts if isinstance(terms, Counted) else [1] * terms.size
    return zip(terms.ravel().tolist(), counts, strict=True)


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    if len(arrays) < MAX_UFUNC_OPERANDS:
        return np.frompyfunc(function, len(arrays), 1)(*arrays)
    return np.apply_along_axis(lambda row: _held(function(*row)), 0, np.array(arrays))[0]


def _held(item: Any) -> Array:
    return np.fromiter([item], object)


def stored(terms: Array) -> Array:
    """Without the padding."""
    return np.fromiter((x for x in terms.flat if x.stored), object)


def count(terms: Array, test: Callable[[Any], Any] = lambda x: True) -> int:
    return sum(times for x, times in with_counts(terms) if test(x))


def total(terms: Array, *, in_sequence: bool = False) -> Any:
    """Where a library may add the terms one by one, say so: the error is then larger."""
    if terms.size and isinstance(terms.flat[0], Magnitude):
        return sum(x.times(times) for x, times in with_counts(terms))
    numbers = [(Number.of(x), times) for x, times in with_counts(terms)]
    balls = [x.value * times if times > 1 else x.value for x, times in numbers if x.is_finite]
    ball = sum(balls, arb(0))
    if rounding := steps.in_force():
        size, length = sum(map(abs, balls), arb(0)), count(terms)
        ball = rounding.sum(ball, size, length, in_sequence=in_sequence)
    return sum((x for x, _ in numbers if not x.is_finite), Number(ball))


def running_total(terms: Array) -> Any:
    return total(terms, in_sequence=True)


def dot(row: Array, column: Array) -> Any:
    return running_total(row * column)


def mean(terms: Array) -> Any:
    return total(terms) / count(terms)


def product(terms: Array) -> Any:
    """In any order, so a partial product may be as large as all the large factors together."""
    numbers = [(Number.of(x), times) for x, times in with_counts(terms)]
    factors = [x.value**times if times > 1 else x.value for x, times in numbers if x.is_finite]
    specials = [x if times % 2 else x * x for x, times in numbers if not x.is_finite]
    ball = math.prod(factors, start=arb(1))
    if rounding := steps.in_force():
        reach = math.prod((abs(x).upper().max(arb(1)) for x in factors), start=arb(1))
        least = math.prod((abs(x).lower().min(arb(1)) for x in factors), start=arb(1))
        rounding.left_range |= not reach < rounding.limits.largest / steps.OVERFLOW_MARGIN
        rounding.left_range |= bool(specials) and not least > rounding.limits.tiny
        ball = rounding.step(ball, count(terms))
        if not least > rounding.limits.tiny:
            ball = steps.widened(ball, reach * rounding.underflow * count(terms))
    return math.prod(specials, start=Number(ball))


def norm(terms: Array, power: float = 2) -> Any:
    """One step, as `hypot` is: the powers may leave the dtype's range where the norm does not."""
    sizes: Any = abs(terms)
    if any(x.is_nan for x in sizes.flat):
        return NAN
    if not all(x.is_finite for x in sizes.flat):
        if power < 0:
            raise Unspecified("a negative power of an infinity")
        return Number.of(math.inf)
    nonzero = [(x.value, times) for x, times in with_counts(sizes) if not x.is_zero]
    if not nonzero or (power < 0 and len(nonzero) < sizes.size):
        return Number.of(0)
    ball = _power(sum(_power(x, power) * times for x, times in nonzero), 1 / arb(power))
    if rounding := steps.in_force():
        ball = rounding.sum(ball, ball / min(abs(power), 1), count(terms), in_sequence=False)
    return Number(_rounded_root(ball, power))


def squared(x: Any) -> Any:
    """Of the absolute value."""
    size = abs(x)
    return size * size


def root(x: Number, degree: int) -> Number:
    """Of a number that is not negative, though its ball may reach below zero."""
    if not x.is_finite or x.is_zero:
        return x
    return Number(_rounded_root(_power(x.value, 1 / arb(degree)), degree))


def sqrt(x: Number) -> Number:
    return root(x, 2)


def _rounded_root(ball: Ball, degree: float) -> Ball:
    if not (rounding := steps.in_force()):
        return ball
    # Any but a square root is a power, whose exponent has been rounded.
    return rounding.step(ball, 1 if degree in (1, 2) else 8 + abs(ball.upper().log()))


def _as_one_step(function: functions.Function) -> Callable[[Any], Any]:
    def applied(x: Any) -> Number:
        result, rounding = function(Number.of(x)), steps.in_force()
        return Number(rounding.function(result.value)) if rounding and result.is_finite else result

    return lambda x: each(applied, x) if isinstance(x, np.ndarray) else applied(x)


exp, log = _as_one_step(functions.exp), _as_one_step(functions.log)


def is_less(a: Any, b: Any) -> bool:
    """By their midpoints. It is for choosing between pieces that meet."""
    left, right = (x.value.mid() if x.is_finite else x.value for x in map(Number.of, (a, b)))
    return bool(left < right)


def maximum(*numbers: Any) -> Number:
    lifted = [Number.of(x) for x in numbers]
    if any(x.is_nan for x in lifted):
        return NAN
    best = lifted[0]
    for x in lifted[1:]:
        if x.is_finite and best.is_finite and x.value.overlaps(best.value):
            best = Number(best.value.max(x.value))
        elif is_less(best, x):
            best = x
    return best


def minimum(*numbers: Any) -> Number:
    return -maximum(*(-x for x in numbers))


def relu(x: Any) -> Any:
    return each(maximum, x, 0)


def logsumexp(terms: Array, *, in_sequence: bool = False) -> Any:
    peak = maximum(*terms.flat)
    if not peak.is_finite:
        return peak
    peak = Number(peak.value.mid())  # any number near it will do, and this one has no error
    return peak + log(total(exp(terms - peak), in_sequence=in_sequence))


def softplus(x: Any) -> Any:
    return relu(x) + log(1 + exp(-abs(x)))


def _power(ball: Ball, exponent: Any) -> Ball:
    if ball > 0:
        return ball * ball if exponent == 2 else ball ** arb(exponent)
    return arb(0).union(ball.abs_upper() ** arb(exponent)) if exponent > 0 else arb.nan()
