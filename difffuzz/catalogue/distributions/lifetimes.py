"""Distributions of lifetimes: by their hazard, or as the time that a random walk takes."""

from math import inf, prod

from difffuzz.catalogue.distributions.balls import exp, log, normal_logpdf, normal_sf, sqrt, xlogy
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    Parts,
    from_cumulants,
    from_logcdf,
    from_logsf,
    from_score,
    special_case,
)
from difffuzz.catalogue.distributions.parameters import POSITIVE, above
from difffuzz.exact.functions import normal_cdf
from difffuzz.exact.number import Ball

_SHAPE = above(0, (0.4, 5))
_MEAN = above(0, (0.1, 4))


def _weibull_logcdf(x: Ball, c: Ball) -> Ball:
    return log(-(-(x**c)).expm1()) if x < 1 else (-exp(-(x**c))).log1p()


def _genexpon_logsf(x: Ball, a: Ball, b: Ball, c: Ball) -> Ball:
    return -(a + b) * x - b / c * (-c * x).expm1()


def _reflected(x: Ball, mu: Ball) -> Ball:
    """The chance that a walk has passed the barrier, and is back before it."""
    return exp(2 / mu) * normal_sf((x / mu + 1) / sqrt(x))


_PASSAGE: Parts = {
    "logpdf": lambda x, mu: normal_logpdf((x / mu - 1) / sqrt(x)) - 1.5 * log(x),
    "cdf": lambda x, mu: normal_cdf((x / mu - 1) / sqrt(x)) + _reflected(x, mu),
    "sf": lambda x, mu: normal_sf((x / mu - 1) / sqrt(x)) - _reflected(x, mu),
    **from_cumulants(lambda n, mu: prod(range(1, 2 * n - 2, 2)) * mu ** (2 * n - 1)),
}

OPS = [
    *continuous(
        "gompertz",
        {"c": _MEAN},
        (0, inf),
        closed=True,
        logpdf=lambda x, c: log(c) + x - c * x.expm1(),
        **from_logsf(lambda x, c: -c * x.expm1()),
    ),
    *continuous(
        "exponpow",
        {"b": _SHAPE},
        (0, inf),
        closed=True,
        logpdf=lambda x, b: log(b) + xlogy(b - 1, x) + x**b - (x**b).expm1(),
        **from_logsf(lambda x, b: -(x**b).expm1()),
    ),
    *continuous(
        "exponweib",
        {"a": _SHAPE, "c": _SHAPE},
        (0, inf),
        logpdf=lambda x, a, c: (
            log(a * c) + (a - 1) * _weibull_logcdf(x, c) - x**c + (c - 1) * log(x)
        ),
        **from_logcdf(lambda x, a, c: a * _weibull_logcdf(x, c)),
    ),
    *continuous(
        "genexpon",
        {"a": POSITIVE, "b": POSITIVE, "c": POSITIVE},
        (0, inf),
        closed=True,
        logpdf=lambda x, a, b, c: log(a - b * (-c * x).expm1()) + _genexpon_logsf(x, a, b, c),
        **from_logsf(_genexpon_logsf),
    ),
    *continuous(
        "alpha",
        {"a": _SHAPE},
        (0, inf),
        logpdf=lambda x, a: normal_logpdf(a - 1 / x) - log(x * x * normal_cdf(a)),
        cdf=lambda x, a: normal_cdf(a - 1 / x) / normal_cdf(a),
        moments_below=1,
    ),
    *continuous(
        "fatiguelife",
        {"c": _MEAN},
        (0, inf),
        median=1,
        **from_score(lambda x, c: (x - 1) / (c * sqrt(x)), lambda x, c: (x + 1) / (2 * c * x**1.5)),
    ),
    *continuous("invgauss", {"mu": _MEAN}, (0, inf), **_PASSAGE),
    *continuous("wald", {}, (0, inf), **special_case(_PASSAGE, lambda: (1,))),
    *continuous(
        "recipinvgauss",
        {"mu": _MEAN},
        (0, inf),
        logpdf=lambda x, mu: _PASSAGE["logpdf"](1 / x, mu) - 2 * log(x),
        cdf=lambda x, mu: _PASSAGE["sf"](1 / x, mu),
        sf=lambda x, mu: _PASSAGE["cdf"](1 / x, mu),
        lacks="mean var std stats moment",  # which take SciPy seconds
        moment=lambda n, mu: _PASSAGE["moment"](n + 1, mu) / mu ** (2 * n + 1),
    ),
]
