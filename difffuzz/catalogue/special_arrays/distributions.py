"""The distribution functions of `scipy.special`."""

from collections.abc import Callable
from itertools import count
from math import comb
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.special_arrays.declare import Routine, routines
from difffuzz.catalogue.special_arrays.numerics import negligible, root_between
from difffuzz.catalogue.special_arrays.spans import UNIT, Span, counts, within
from difffuzz.exact.functions import logistic, normal_cdf
from difffuzz.exact.number import Ball
from difffuzz.model.dtypes import Array

SHAPE, VARIATE = Span(1 / 16, 100), Span(0, 200)
RATE, NONCENTRALITY, SHIFT = Span(1 / 16, 8), Span(0, 40), within(6)
EVENTS, TRIALS = counts(0, 100), counts(1, 100)
FLOORED = EVENTS._replace(is_floored=True)


def gammainc(a: Ball, x: Ball) -> Ball:
    return arb(0) if x == 0 else x.gamma_lower(a, regularized=1)


def gammaincc(a: Ball, x: Ball) -> Ball:
    return arb(1) if x == 0 else x.gamma_upper(a, regularized=1)


def betainc(a: Ball, b: Ball, x: Ball) -> Ball:
    if x == 0 or x == 1:
        return x
    if x > 0.875:  # Arb's series converges from the nearer end
        return 1 - (1 - x).beta_lower(b, a, regularized=1)
    return x.beta_lower(a, b, regularized=1)


def betaincc(a: Ball, b: Ball, x: Ball) -> Ball:
    return betainc(b, a, 1 - x)


def bdtr(k: Ball, n: Ball, p: Ball) -> Ball:
    return betaincc(k + 1, n - k, p) if k < n else arb(1)


def bdtrc(k: int, n: int, p: Ball) -> Ball:
    return betainc(k + 1, n - k, p) if k < n else arb(0)


def of_no_more_than_all(tail: Callable[..., Ball]) -> Callable[..., Ball]:
    return lambda k, n, p: tail(k, n, p) if k <= n else None


def fewer_first(k: Array, n: Array, p: Array) -> tuple[Array, ...]:
    return np.minimum(k, n), np.floor(np.maximum(k, n)), p


def nbdtr(k: Ball, n: Ball, p: Ball) -> Ball:
    return betainc(n, k + 1, p)


def pdtr(k: Ball, m: Ball) -> Ball:
    return gammaincc(k + 1, m)


def chdtr(v: Ball, x: Ball) -> Ball:
    return gammainc(v / 2, x / 2)


def chdtrc(v: Ball, x: Ball) -> Ball:
    return gammaincc(v / 2, x / 2)


def gdtr(a: Ball, b: Ball, x: Ball) -> Ball:
    return gammainc(b, a * x)


def fdtr(dfn: Ball, dfd: Ball, x: Ball) -> Ball:
    return betainc(dfn / 2, dfd / 2, dfn * x / (dfd + dfn * x))


def fdtrc(dfn: Ball, dfd: Ball, x: Ball) -> Ball:
    return arb(1) if x == 0 else betainc(dfd / 2, dfn / 2, dfd / (dfd + dfn * x))


def stdtr(df: Ball, t: Ball) -> Ball:
    tail = fdtrc(arb(1), df, t * t) / 2
    return tail if t < 0 else 1 - tail


def poisson_mixture(
    mean: Ball, weight: Ball, offset: float, step: Ball, ratio: Any, rest: Any
) -> Ball:
    """Of the terms `rest(j)`, which fall by `step`, then by that times `ratio(0)`, and so on.

    Summed by parts, nothing cancels.
    """
    total, weights, least = arb(0), arb(0), negligible()
    for j in count():
        weights += weight
        total += weights * step
        weight, step = weight * mean / (j + 1 + offset), step * ratio(j)
        if not (j < mean or weight > least):
            break
    return total + weights * rest(j + 1)


def chndtr(x: Ball, df: Ball, nc: Ball) -> Ball:
    a, y, mean = df / 2, x / 2, nc / 2
    if x == 0:
        return x
    step = y**a * (-y).exp() * (a + 1).rgamma()
    return poisson_mixture(
        mean, (-mean).exp(), 0, step, lambda j: y / (a + j + 1), lambda j: gammainc(a + j, y)
    )


def beta_mixture(a: Ball, b: Ball, odds: Ball, mean: Ball, offset: float = 0) -> Ball:
    if odds == 0:
        return odds
    x = odds / (1 + odds)
    weight = (-mean).exp() * (mean.sqrt() / arb(1.5).gamma() if offset else 1)
    step = x**a / (1 + odds) ** b * (a + b).gamma() * (a + 1).rgamma() * b.rgamma()
    return poisson_mixture(
        mean,
        weight,
        offset,
        step,
        lambda j: x * (a + b + j) / (a + j + 1),
        lambda j: betainc(a + j, b, x),
    )


def ncfdtr(dfn: Ball, dfd: Ball, nc: Ball, x: Ball) -> Ball:
    return beta_mixture(dfn / 2, dfd / 2, dfn * x / dfd, nc / 2)


def nctdtr(df: Ball, nc: Ball, t: Ball) -> Ball:
    even = beta_mixture(arb(0.5), df / 2, t * t / df, nc * nc / 2)
    odd = beta_mixture(arb(1), df / 2, t * t / df, nc * nc / 2, 0.5)
    return normal_cdf(-nc) + (t.sgn() * even + nc.sgn() * odd) / 2


def kolmogorov(x: Ball) -> Ball:
    """By whichever theta series converges faster."""
    if x > 1:
        return 2 * sum((-1) ** (k - 1) * (-2 * (k * x) ** 2).exp() for k in range(1, 12))
    if not x > 0:
        return arb(1)
    terms = ((-((k * arb.pi() / x) ** 2) / 8).exp() for k in range(1, 16, 2))
    return 1 - (2 * arb.pi()).sqrt() / x * sum(terms)


def smirnov(n: int, x: Ball) -> Ball:
    """By the sum of Birnbaum and Tingey."""
    if x == 0:
        return arb(1)
    ends = (x + arb(j) / n for j in range(n))
    terms = (comb(n, j) * (1 - y) ** (n - j) * y ** (j - 1) for j, y in enumerate(ends) if y < 1)
    return x * sum(terms)


def tklmbda(x: Ball, shape: Ball) -> Ball:
    """Its quantile is solved for the log of the odds."""

    def excess(t: Ball) -> Ball:
        return (t if shape == 0 else (logistic(t) ** shape - logistic(-t) ** shape) / shape) - x

    if x == 0 or abs(x) * shape >= 1:
        return (1 + x.sgn()) / 2
    return logistic(root_between(excess, arb(-64), arb(64)))


OPS = [
    routines(
        "discrete_tail",
        Routine("bdtr", of_no_more_than_all(bdtr), [FLOORED, TRIALS, UNIT], adjust=fewer_first),
        Routine("bdtrc", of_no_more_than_all(bdtrc), [FLOORED, TRIALS, UNIT], adjust=fewer_first),
        Routine("nbdtr", nbdtr, [EVENTS, TRIALS, UNIT]),
        Routine("nbdtrc", lambda k, n, p: betaincc(n, k + 1, p), [EVENTS, TRIALS, UNIT]),
        Routine("pdtr", pdtr, [FLOORED, VARIATE]),
        Routine("pdtrc", lambda k, m: gammainc(k + 1, m), [FLOORED, VARIATE]),
    ),
    routines(
        "continuous_tail",
        Routine("betaincc", betaincc, [SHAPE, SHAPE, UNIT]),
        Routine("chdtr", chdtr, [SHAPE, VARIATE]),
        Routine("chdtrc", chdtrc, [SHAPE, VARIATE]),
        Routine("gdtr", gdtr, [RATE, SHAPE, VARIATE]),
        Routine("gdtrc", lambda a, b, x: gammaincc(b, a * x), [RATE, SHAPE, VARIATE]),
        Routine("fdtr", fdtr, [SHAPE, SHAPE, VARIATE]),
        Routine("fdtrc", fdtrc, [SHAPE, SHAPE, VARIATE]),
        Routine("stdtr", stdtr, [SHAPE, within(200)]),
        Routine("kolmogorov", kolmogorov, [Span(0, 4)]),
        Routine("smirnov", smirnov, [TRIALS, UNIT]),
        Routine("tklmbda", tklmbda, [within(4), within(2)]),
    ),
    routines(
        "noncentral_tail",
        Routine("chndtr", chndtr, [VARIATE, SHAPE, NONCENTRALITY]),
        Routine("ncfdtr", ncfdtr, [SHAPE, SHAPE, NONCENTRALITY, VARIATE]),
        Routine("nctdtr", nctdtr, [SHAPE, SHIFT, within(40)]),
    ),
]
