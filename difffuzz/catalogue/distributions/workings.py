"""Ways to work out a density or a tail that is an integral, a derivative or a long sum."""

from collections.abc import Callable
from functools import lru_cache, wraps
from itertools import pairwise
from math import factorial
from typing import Any

from flint import arb, ctx

from difffuzz.catalogue.distributions.balls import INFINITY, exp, log, log_beta, normal_sf
from difffuzz.catalogue.distributions.numerics import about, integral
from difffuzz.exact.number import Ball, OutOfReach

_ESTIMATED_BITS = 56
_MAX_PRECISION = 384
_ADDED_TERMS, _DIFFERENCES = 100, 24


def estimated(work: Callable[..., Ball]) -> Callable[..., Ball]:
    """For what rests on `numerics`: more precision would not tighten its ball."""

    @wraps(work)
    def middle(*given: Ball) -> Ball:
        if ctx.prec > _MAX_PRECISION:
            raise OutOfReach("more digits than an estimate has")
        try:
            found = arb(work(*given))
        except OutOfReach:  # a search for the peak may stray that far, and can do without it
            return arb.nan()
        return found.mid() if found.rel_accuracy_bits() >= _ESTIMATED_BITS else found

    return middle


def remembered(work: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of the parameters that a density needs at every point."""

    @lru_cache(maxsize=16)
    def at(precision: int, *balls: tuple[tuple[int, int], ...]) -> Any:
        return work(*(arb(*ball) for ball in balls))

    return lambda *balls: at(ctx.prec, *((x.mid().man_exp(), x.rad().man_exp()) for x in balls))


def derivative(function: Callable[[Ball], Ball], x: Ball) -> Ball:
    """By a central difference over a step too fine for the precision to see."""
    step = arb(2) ** -ctx.prec
    with ctx.workprec(3 * ctx.prec):
        return (function(x.mid() + step) - function(x.mid() - step)) / (2 * step)


def long_sum(term: Callable[[Ball], Ball], start: int) -> Ball:
    """Of smooth terms that fall as a power. Gregory's formula gives the far ones as an integral."""
    cut = start + _ADDED_TERMS
    total = sum(term(arb(k)) for k in range(start, cut))
    total += integral(term, arb(cut), INFINITY, arb(cut))
    differences, weights = [term(arb(cut + k)) for k in range(_DIFFERENCES)], [arb(1)]
    while differences:
        weights.append(sum((-1) ** k * x / (k + 2) for k, x in enumerate(reversed(weights))))
        total += (last := weights[-1] * differences[0])
        differences = [after - before for before, after in pairwise(differences)]
    return about(total, last)


def or_its_limit(function: Callable[[Ball], Ball], x: Ball, order: int) -> Ball:
    """Of a function that divides by `x` to this power, and yet is smooth at zero."""
    if x != 0:
        return function(x)
    tiny = arb(2) ** -ctx.prec
    with ctx.workprec((order + 2) * ctx.prec):
        return function(tiny) + arb(0, tiny * 2**20)


def as_int(count: Ball) -> int:
    return int(count.unique_fmpz())


def beta(a: Ball, b: Ball) -> Ball:
    return exp(log_beta(a, b))


def polygamma(order: int, x: Ball) -> Ball:
    return (-1) ** (order + 1) * factorial(order) * arb(order + 1).zeta(x) if order else x.digamma()


def box_cox(log_x: Ball, power: Ball) -> Ball:
    """It is `(x**power - 1) / power`."""
    return log_x if power == 0 else (power * log_x).expm1() / power


def log_of_inverse_box_cox(y: Ball, power: Ball) -> Ball:
    return y if power == 0 else (power * y).log1p() / power


def log_normal_sf(x: Ball) -> Ball:
    return log(normal_sf(x)) if x > 0 else (-normal_sf(-x)).log1p()


def bessel_k(order: Ball, x: Ball) -> Ball:
    """Arb's series cancels, and would blow up the radius of `x`. So that is added afterwards."""
    cancelled = 3 * int(float(x)) + 32 if 2 * x < ctx.prec + 2 else 0  # beyond, it is asymptotic
    with ctx.workprec(ctx.prec + cancelled):
        middle = x.mid().bessel_k(order)
    return middle * arb(1, (x.rad() * (2 + (abs(order) + 1) / x)).abs_upper())
