"""Parts of a declaration that follow from others, or from those of a related distribution."""

from collections.abc import Callable, Sequence
from math import comb, factorial, prod
from typing import Any

from flint import arb

from difffuzz.catalogue.distributions.balls import exp, log, normal_logpdf, normal_sf
from difffuzz.exact.functions import normal_cdf
from difffuzz.exact.number import Ball

Parts = dict[str, Any]
Function = Callable[..., Any]

SYMMETRIC: Parts = {"mean": 0, "skew": 0, "median": 0}
_OF_A_POINT = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "sf", "ppf", "isf", "moment")


def special_case(parts: Parts, general: Callable[..., Sequence[Any]]) -> Parts:
    """`general` gives the parameters of `parts` from those of the special case."""

    def recast(part: Function, kept: int) -> Function:
        return lambda *given: part(*given[:kept], *map(arb, general(*given[kept:])))

    return {
        name: recast(part, int(name in _OF_A_POINT)) if callable(part) else part
        for name, part in parts.items()
    }


def mirrored(parts: Parts) -> Parts:
    """Of the variable's negative."""
    return {
        **{name: parts[name] for name in ("entropy", "moments_below") if name in parts},
        "logpdf": lambda x, *rest: parts["logpdf"](-x, *rest),
        "cdf": lambda x, *rest: parts["sf"](-x, *rest),
        "sf": lambda x, *rest: parts["cdf"](-x, *rest),
        "moment": lambda n, *rest: (-1) ** n * parts["moment"](n, *rest),
    }


def two_sided(parts: Parts) -> Parts:
    """Of a positive variable that is given a random sign."""

    def sf(x: Ball, *rest: Ball) -> Ball:
        outer = parts["sf"](abs(x), *rest) / 2
        return outer if x > 0 else 1 - outer

    return {
        **SYMMETRIC,
        "kinks": (0,),
        "logpdf": lambda x, *rest: parts["logpdf"](abs(x), *rest) - log(2),
        "cdf": lambda x, *rest: sf(-x, *rest),
        "sf": sf,
        "moment": lambda n, *rest: 0 if n % 2 else parts["moment"](n, *rest),
        "entropy": lambda *rest: parts["entropy"](*rest) + log(2),
    }


def from_logcdf(logcdf: Function) -> Parts:
    return {
        "cdf": lambda *given: exp(logcdf(*given)),
        "sf": lambda *given: -logcdf(*given).expm1(),
    }


def from_logsf(logsf: Function) -> Parts:
    other_way = from_logcdf(logsf)
    return {"cdf": other_way["sf"], "sf": other_way["cdf"]}


def from_score(score: Function, slope: Function) -> Parts:
    """Of a variable that a rising function, with this slope, makes standard normal."""
    return {
        "logpdf": lambda *given: normal_logpdf(score(*given)) + log(slope(*given)),
        "cdf": lambda *given: normal_cdf(score(*given)),
        "sf": lambda *given: normal_sf(score(*given)),
    }


def from_cumulants(cumulant: Function) -> Parts:
    """`cumulant` takes an order, and the parameters."""

    def moment(order: int, *rest: Ball) -> Ball:
        cumulants, moments = [cumulant(n, *rest) for n in range(1, order + 1)], [arb(1)]
        for n in range(order):
            moments.append(sum(comb(n, k) * cumulants[k] * moments[n - k] for k in range(n + 1)))
        return moments[order]

    return {
        "moment": moment,
        "var": lambda *rest: cumulant(2, *rest),
        "skew": lambda *rest: cumulant(3, *rest) / arb(cumulant(2, *rest)) ** 1.5,
        "kurtosis": lambda *rest: cumulant(4, *rest) / arb(cumulant(2, *rest)) ** 2,
    }


def from_factorial_moments(falling: Function) -> Parts:
    """`falling` takes an order, and the parameters."""

    def stirling(n: int, k: int) -> int:
        return int(sum((-1) ** (k - j) * comb(k, j) * j**n for j in range(k + 1)) // factorial(k))

    return {
        "moment": lambda n, *rest: sum(stirling(n, k) * falling(k, *rest) for k in range(1, n + 1))
    }


def normal_moment(order: int) -> int:
    return 0 if order % 2 else prod(range(1, order, 2))


def moment_of_sum(order: int, first: Callable[[int], Any], second: Callable[[int], Any]) -> Ball:
    """From the moments of two independent terms."""
    return arb(sum(comb(order, k) * first(k) * second(order - k) for k in range(order + 1)))
