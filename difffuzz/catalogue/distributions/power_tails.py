"""Burr's distributions, and others whose tails fall as a power."""

from math import comb, inf

from flint import acb

from difffuzz.catalogue.distributions.affordable import up_to_the_fourth_moment
from difffuzz.catalogue.distributions.balls import (
    exp,
    log,
    log_beta,
    lower_beta,
    normal_sf,
    pi,
    sqrt,
    square,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import Parts, from_logcdf, from_logsf, special_case
from difffuzz.catalogue.distributions.parameters import POSITIVE, above, at_least, between
from difffuzz.catalogue.distributions.workings import beta
from difffuzz.exact.functions import normal_cdf
from difffuzz.exact.number import Ball

_INDEX = above(0, (0.8, 14))  # of a tail, so that the first few moments mostly exist
_SHAPE = above(0, (0.4, 6))

# Burr's third, whose CDF starts as x^k. Its scale is s.
_DAGUM: Parts = {
    "logpdf": lambda x, k, c, s: (
        log(k / s) + xlogy(k - 1, x / s) - (k / c + 1) * ((x / s) ** c).log1p()
    ),
    **from_logcdf(lambda x, k, c, s: -k / c * ((s / x) ** c).log1p()),
    "ppf": lambda p, k, c, s: s * (-log(p) * c / k).expm1() ** (-1 / c),
    "moment": lambda n, k, c, s: s**n * k / c * beta((k + n) / c, 1 - n / c),
    "moments_below": lambda k, c, s: c,
}
_BURR12: Parts = {
    "closed": True,
    "logpdf": lambda x, c, d: log(c * d) + xlogy(c - 1, x) - (d + 1) * (x**c).log1p(),
    **from_logsf(lambda x, c, d: -d * (x**c).log1p()),
    "ppf": lambda p, c, d: (-(-p).log1p() / d).expm1() ** (1 / c),
    "isf": lambda p, c, d: (-log(p) / d).expm1() ** (1 / c),
    "moment": lambda n, c, d: d * beta(d - n / c, 1 + n / c),
    "moments_below": lambda c, d: c * d,
}


def _log_laplace_cdf(x: Ball, c: Ball) -> Ball:
    return x**c / 2 if x < 1 else 1 - x**-c / 2


def _skew_cauchy_cdf(x: Ball, a: Ball) -> Ball:
    width = 1 + a if x > 0 else 1 - a
    return (1 - a) / 2 + width * (x / width).atan() / pi()


def _resonance_height(rho: Ball) -> Ball:
    hypotenuse = sqrt(rho * rho + 1)
    return sqrt(8) * rho * rho * hypotenuse / (pi() * sqrt(rho * (rho + hypotenuse)))


def _resonance_cdf(x: Ball, rho: Ball) -> Ball:
    """By partial fractions."""
    pole = acb(rho * rho, rho).sqrt()
    return -_resonance_height(rho) / rho * ((x / pole).atanh() / pole).imag


def _skew_t_share(x: Ball, total: Ball) -> Ball:
    """The beta variable of which Jones and Faddy's is a function."""
    root = sqrt(total + x * x)
    return (root + x if x > 0 else total / (root - x)) / (2 * root)


def _skew_t_logpdf(x: Ball, a: Ball, b: Ball) -> Ball:
    powers = (a + 0.5) * log(_skew_t_share(x, a + b)) + (b + 0.5) * log(_skew_t_share(-x, a + b))
    return powers + log(4 / sqrt(a + b)) - log_beta(a, b)


def _skew_t_moment(n: int, a: Ball, b: Ball) -> Ball:
    terms = ((-1) ** k * comb(n, k) * beta(a + n / 2 - k, b - n / 2 + k) for k in range(n + 1))
    return (sqrt(a + b) / 2) ** n * sum(terms) / beta(a, b)


def _crystal_height(x: Ball, b: Ball, m: Ball) -> Ball:
    """The density, before it is divided by the whole area."""
    return exp(-x * x / 2) if x > -b else exp(-b * b / 2) * (1 - b * (b + x) / m) ** -m


def _crystal_area(x: Ball, b: Ball, m: Ball) -> Ball:
    """Up to `x`."""
    if x > -b:
        return _crystal_area(-b, b, m) + sqrt(2 * pi()) * (normal_cdf(x) - normal_sf(b))
    return _crystal_height(x, b, m) * (m / b - b - x) / (m - 1)


def _crystal_whole(b: Ball, m: Ball) -> Ball:
    return _crystal_area(-b, b, m) + sqrt(2 * pi()) * normal_cdf(b)


def _crystal_sf(x: Ball, b: Ball, m: Ball) -> Ball:
    whole = _crystal_whole(b, m)
    return sqrt(2 * pi()) * normal_sf(x) / whole if x > -b else 1 - _crystal_area(x, b, m) / whole


OPS = [
    *continuous(
        "burr",
        {"c": _INDEX, "d": _SHAPE},
        (0, inf),
        closed=True,
        **special_case(_DAGUM, lambda c, d: (c * d, c, 1)),
    ),
    *continuous(
        "mielke",
        {"k": POSITIVE, "s": _INDEX},
        (0, inf),
        **special_case(_DAGUM, lambda k, s: (k, s, 1)),
    ),
    *continuous(
        "kappa3", {"a": _INDEX}, (0, inf), **special_case(_DAGUM, lambda a: (1, a, a ** (1 / a)))
    ),
    *continuous("burr12", {"c": _INDEX, "d": _SHAPE}, (0, inf), **_BURR12),
    *continuous("fisk", {"c": _INDEX}, (0, inf), **special_case(_BURR12, lambda c: (c, 1))),
    *continuous("lomax", {"c": _INDEX}, (0, inf), **special_case(_BURR12, lambda c: (1, c))),
    *continuous(
        "betaprime",
        {"a": POSITIVE, "b": _INDEX},
        (0, inf),
        closed=True,
        logpdf=lambda x, a, b: xlogy(a - 1, x) - (a + b) * x.log1p() - log_beta(a, b),
        cdf=lambda x, a, b: lower_beta(a, b, x / (1 + x)),
        sf=lambda x, a, b: lower_beta(b, a, 1 / (1 + x)),
        moment=lambda n, a, b: a.rising(n) / (b - n).rising(n),
        moments_below=lambda a, b: b,
    ),
    *continuous(
        "loglaplace",
        {"c": _INDEX},
        (0, inf),
        kinks=(1,),
        logpdf=lambda x, c: log(c / 2) + xlogy((c if x < 1 else -c) - 1, x),
        cdf=_log_laplace_cdf,
        sf=lambda x, c: _log_laplace_cdf(1 / x, c),
        moment=lambda n, c: c * c / (c * c - n * n),
        moments_below=lambda c: c,
    ),
    *up_to_the_fourth_moment(
        continuous(
            "foldcauchy",
            {"c": at_least(0, (0.2, 6))},
            (0, inf),
            closed=True,
            pdf=lambda x, c: (1 / (1 + square(x - c)) + 1 / (1 + square(x + c))) / pi(),
            cdf=lambda x, c: x.atan2(2 * x, 1 + c * c - x * x) / pi(),
            sf=lambda x, c: x.atan2(2 * x, x * x - c * c - 1) / pi(),
            moments_below=1,
        )
    ),
    *continuous(
        "skewcauchy",
        {"a": between(-1, 1)},
        kinks=(0,),
        pdf=lambda x, a: 1 / (pi() * (1 + square(x / (1 + a if x > 0 else 1 - a)))),
        cdf=_skew_cauchy_cdf,
        sf=lambda x, a: _skew_cauchy_cdf(-x, -a),
        entropy=lambda a: log(4 * pi()),
        moments_below=1,
    ),
    *up_to_the_fourth_moment(
        continuous(
            "rel_breitwigner",
            {"rho": above(0, (0.3, 40))},
            (0, inf),
            pdf=lambda x, rho: _resonance_height(rho) / (square(x * x - rho * rho) + rho * rho),
            cdf=_resonance_cdf,
            moments_below=3,
        )
    ),
    *continuous(
        "jf_skew_t",
        {"a": _INDEX, "b": _INDEX},
        logpdf=_skew_t_logpdf,
        cdf=lambda x, a, b: lower_beta(a, b, _skew_t_share(x, a + b)),
        sf=lambda x, a, b: lower_beta(b, a, _skew_t_share(-x, a + b)),
        moment=_skew_t_moment,
        moments_below=lambda a, b: 2 * a.min(b),
    ),
    *continuous(
        "crystalball",
        {"beta": above(0, (0.4, 3)), "m": above(1, (2, 14))},
        kinks=lambda b, m: (-b,),
        pdf=lambda x, b, m: _crystal_height(x, b, m) / _crystal_whole(b, m),
        cdf=lambda x, b, m: _crystal_area(x, b, m) / _crystal_whole(b, m),
        sf=_crystal_sf,
        moments_below=lambda b, m: m - 1,
    ),
]
