"""Integrals, sums and roots of functions of balls.

Their errors are estimated and not proven, so each gives up unless it has plainly converged.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count, islice

from flint import arb, ctx

from difffuzz.exact.number import Ball, OutOfReach

Function = Callable[[Ball], Ball]

_AGREED = 2.0**-46  # between two grids, of which the finer has about twice the digits
_NEGLIGIBLE = 2.0**-80
_LEVELS = 7  # each halves the step
_REACH = 9  # of the grid, where a node is within 2^-18000 of the end
_MAX_TERMS = 2000
_MAX_STEPS = 60
_MAX_EXTRA_BITS = 2**15


def about(middle: Ball, error: Ball) -> Ball:
    return middle + arb(0, error.abs_upper())


def beside(end: Ball, offset: Ball) -> Ball:
    """Their sum, with so many bits that a density can tell it from the end."""
    if end.is_zero() or not offset.is_finite() or offset.is_zero():
        return end + offset
    lost = min(max(_exponent(end) - _exponent(offset), 0), _MAX_EXTRA_BITS)
    with ctx.workprec(ctx.prec + lost):
        return end + offset


def _exponent(x: Ball) -> int:
    significand, exponent = x.mid().man_exp()
    return int(exponent) + int(significand.bit_length())


@dataclass(frozen=True)
class Stretch:
    """An interval as the image of the whole line, on which a power law decays exponentially."""

    low: Ball
    high: Ball

    def at(self, u: Ball) -> tuple[Ball, Ball]:
        """The point, and how fast it moves."""
        low, high = self.low, self.high
        if low.is_finite() and high.is_finite():
            share = 1 / (1 + abs(u).exp())
            gap = (high - low) * share
            return beside(low, gap) if u < 0 else beside(high, -gap), gap * (1 - share)
        if low.is_finite():
            return beside(low, gap := u.exp()), gap
        if high.is_finite():
            return beside(high, -(gap := (-u).exp())), gap
        return u.sinh(), u.cosh()


@cache
def _node(t: float, is_finite: bool, precision: int) -> tuple[Ball, Ball]:
    """Of the tanh-sinh or the exp-sinh rule: the distance from an end, and the weight."""
    sinh, cosh = arb(t).sinh_cosh()
    if is_finite:
        share = 1 / (1 + (arb.pi() * abs(sinh)).exp())
        return share.mid(), arb.pi() * cosh * share * (1 - share)
    distance = (arb.pi() / 2 * sinh).exp()
    return distance.mid(), arb.pi() / 2 * cosh * distance


def integral(function: Function, low: Ball, high: Ball, width: Ball) -> Ball:
    """Of a function that is smooth inside. At most one end is infinite: `width` is then a scale."""
    is_finite = low.is_finite() and high.is_finite()
    length = high - low if is_finite else width

    def term(t: float) -> Ball:
        distance, weight = _node(t, is_finite, ctx.prec)
        is_from_low = t < 0 if is_finite else low.is_finite()
        gap = distance * length
        return weight * function(beside(low, gap) if is_from_low else beside(high, -gap))

    total = term(0.0)
    size, reach, before = abs(total), {-1: 0.0, 1: 0.0}, total
    for level in range(1, _LEVELS + 1):
        step = 2.0**-level
        for side in reach:
            for place in count(1, 1 if level == 1 else 2):
                if (t := place * step) > _REACH or not (value := term(side * t)).is_finite():
                    raise OutOfReach("an integrand that does not fade")
                total, size = total + value, size + abs(value)
                if not abs(value).mid() <= (size * _NEGLIGIBLE).mid():
                    reach[side] = max(reach[side], t)
                elif t > max(reach[side], 1):
                    break
        change = abs(total * step - before).mid()
        if level > 2 and change <= (size * step * _AGREED).mid():
            return about(total * step, change * 2.0**-16 + size * step * _NEGLIGIBLE) * length
        before = total * step
    raise OutOfReach("an integral that does not converge")


def series(terms: Iterable[Ball]) -> Ball:
    """Of terms that come to an end, or else fade quickly."""
    total, size, faded = arb(0), arb(0), 0
    for place, term in enumerate(islice(terms, _MAX_TERMS)):
        total, size = total + term, size + abs(term)
        faded = faded + 1 if abs(term) < size * _NEGLIGIBLE**1.25 else 0
        if faded == 3:
            return about(total, size * _NEGLIGIBLE)
        if place == _MAX_TERMS - 1:
            raise OutOfReach("a sum that converges slowly")
    return total


def root(rising: Callable[[Ball], tuple[Ball, Ball]], start: Ball, width: Ball) -> Ball:
    """By Newton's method, kept inside a bracket. `rising` gives a value and its slope."""
    low, high, u, stride, last = None, None, start, width, None
    for _ in range(_MAX_STEPS):
        value, slope = rising(u)
        step = -value / slope
        if abs(step) < _AGREED * 2.0**-6 * width.min(abs(u)):
            return about(u + step, step * 2.0**-30)
        if not (value > 0 or value < 0):
            if step.is_finite():
                return u + step
            break
        low, high = (low, u) if value > 0 else (u, high)
        if low is None or high is None:
            stride *= 2
            u += step if abs(step) < stride else -stride if value > 0 else stride
        elif low < u + step < high and (last is None or abs(step) < last * 0.7):
            u, last = u + step, abs(step)
        else:
            u, last = (low + high) / 2, (high - low) / 2
        u = u.mid()
    raise OutOfReach("a root that is not found")


def first_whole(holds: Callable[[int], bool], start: int) -> int:
    """The least number for which it holds, given that it holds for all above."""
    low, high = start - 1, start
    for doubling in range(_MAX_STEPS):
        if not holds(high):
            low, high = high, high + 2**doubling
        elif holds(low):
            low, high = low - 2**doubling, low
        else:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if holds(middle) else (middle, high)
            return high
    raise OutOfReach("a quantile that is too far out")


def peak(height: Callable[[float], float]) -> tuple[float, float]:
    """Roughly where a log density is highest, and the distance in which it falls by 1 or 2."""
    best, step = max((0.0, -1.0, 1.0, -2.5, 2.5, -5.0, 5.0, -9.0, 9.0), key=height), 2.0
    for _ in range(_MAX_STEPS):
        nearby = (best, best - step, best + step)
        if (higher := max(nearby, key=height)) != best:
            best = higher
        elif height(best) - min(map(height, nearby)) < 2 or step < 2.0**-12:
            break
        else:
            step /= 2
    return best, step
