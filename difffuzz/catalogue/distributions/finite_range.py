"""Distributions on a finite interval: arches, polygons and truncations."""

from math import comb, factorial

from flint import arb
from numpy.random import Generator

from difffuzz.catalogue.distributions.balls import (
    exp,
    gamma,
    log,
    log_beta,
    lower_beta,
    lower_gamma,
    pi,
    sqrt,
    square,
    upper_gamma,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    SYMMETRIC,
    Parts,
    from_cumulants,
    from_logcdf,
    special_case,
)
from difffuzz.catalogue.distributions.parameters import (
    POSITIVE,
    PROBABILITY,
    above,
    at_least,
    real,
    whole,
)
from difffuzz.catalogue.distributions.workings import as_int, beta, box_cox, remembered
from difffuzz.exact.number import Ball

_SHAPE = above(0, (0.4, 6))

_SYMMETRIC_BETA: Parts = {
    **SYMMETRIC,
    "closed": True,
    "logpdf": lambda x, c: xlogy(c / 2 - 1, (1 - x) * (1 + x)) - log_beta(0.5, c / 2),
    "cdf": lambda x, c: lower_beta(c / 2, c / 2, (1 + x) / 2),
    "sf": lambda x, c: lower_beta(c / 2, c / 2, (1 - x) / 2),
    "moment": lambda n, c: 0 if n % 2 else beta(arb(n + 1) / 2, c / 2) / beta(arb(0.5), c / 2),
}


@remembered
def _gauss_area(a: Ball, b: Ball, c: Ball, z: Ball) -> Ball:
    return beta(a, b) * (-z).hypgeom_2f1(c, a, a + b)


def _gauss_logpdf(x: Ball, a: Ball, b: Ball, c: Ball, z: Ball) -> Ball:
    return (
        xlogy(a - 1, x) + xlogy(b - 1, 1 - x) - c * (z * x).log1p() - log(_gauss_area(a, b, c, z))
    )


def _argus_pdf(x: Ball, chi: Ball) -> Ball:
    rest, half = (1 - x) * (1 + x), chi * chi / 2
    return chi * chi * x * sqrt(half * rest) * exp(-half * rest) / half.gamma_lower(1.5)


def _trapezoid_pdf(x: Ball, c: Ball, d: Ball) -> Ball:
    return (x / c if x < c else (1 - x) / (1 - d) if x > d else 1) * 2 / (1 + d - c)


def _trapezoid_cdf(x: Ball, c: Ball, d: Ball) -> Ball:
    if x > d:
        return 1 - square(1 - x) / ((1 - d) * (1 + d - c))
    return (x * x / c if x < c else 2 * x - c) / (1 + d - c)


def _trapezoid_moment(n: int, c: Ball, d: Ball) -> Ball:
    return 2 * (sum(d**k for k in range(n + 2)) - c ** (n + 1)) / ((n + 1) * (n + 2) * (1 + d - c))


_TRAPEZOID: Parts = {
    "kinks": lambda c, d: (c,) if c == d else (c, d),
    "pdf": _trapezoid_pdf,
    "cdf": _trapezoid_cdf,
    "moment": _trapezoid_moment,
}


def _spline(x: Ball, n: Ball, degree: int) -> Ball:
    """Of a sum of `n` uniform variables: its CDF at degree `n`, and its density at one less."""
    count = as_int(n)
    terms = ((-1) ** k * comb(count, k) * (x - k) ** degree for k in range(count) if x > k)
    return sum(terms, arb(0)) / factorial(degree)


# The density goes as x^(power - 1), from a to b.
_POWER_LAW: Parts = {
    "support": lambda power, a, b: (a, b),
    "closed": True,
    "pdf": lambda x, power, a, b: (x / a) ** power / (x * box_cox(log(b / a), power)),
    "cdf": lambda x, power, a, b: box_cox(log(x / a), power) / box_cox(log(b / a), power),
    "sf": lambda x, power, a, b: box_cox(log(x / b), power) / box_cox(log(a / b), power),
    "moment": lambda n, power, a, b: (
        a**n * box_cox(log(b / a), power + n) / box_cox(log(b / a), power)
    ),
}


def _weibull_mass(c: Ball, a: Ball, b: Ball) -> Ball:
    return -exp(-(a**c)) * (a**c - b**c).expm1()


def _truncated_weibull_moment(n: int, c: Ball, a: Ball, b: Ball) -> Ball:
    s, (low, high) = 1 + n / c, (a**c, b**c)
    share = (
        upper_gamma(s, low) - upper_gamma(s, high)
        if low > s
        else lower_gamma(s, high) - lower_gamma(s, low)
    )
    return gamma(s) * share / _weibull_mass(c, a, b)


_TRUNCATED_WEIBULL: Parts = {
    "support": lambda c, a, b: (a, b),
    "logpdf": lambda x, c, a, b: log(c / _weibull_mass(c, a, b)) + xlogy(c - 1, x) - x**c,
    "cdf": lambda x, c, a, b: _weibull_mass(c, a, x) / _weibull_mass(c, a, b),
    "sf": lambda x, c, a, b: _weibull_mass(c, x, b) / _weibull_mass(c, a, b),
    "moment": _truncated_weibull_moment,
}


def _weibull_window(rng: Generator) -> tuple[float, float, float]:
    start = rng.uniform(0, 1.5) * (rng.random() < 0.8)
    return above(0, (0.4, 4)).ordinary(rng), start, start + rng.uniform(0.1, 2)


OPS = [
    *continuous(
        "anglit",
        {},
        lambda: (-pi() / 4, pi() / 4),
        pdf=lambda x: (2 * x).cos(),
        cdf=lambda x: square((x + pi() / 4).sin()),
        sf=lambda x: square((x - pi() / 4).sin()),
        entropy=lambda: 1 - log(2),
        **SYMMETRIC,
    ),
    *continuous(
        "cosine",
        {},
        lambda: (-pi(), pi()),
        pdf=lambda x: square((x / 2).cos()) / pi(),
        cdf=lambda x: (pi() + x + x.sin()) / (2 * pi()),
        sf=lambda x: (pi() - x - x.sin()) / (2 * pi()),
        entropy=lambda: log(4 * pi()) - 1,
        **SYMMETRIC,
    ),
    *continuous(
        "vonmises_line",
        {"kappa": at_least(0)},
        lambda kappa: (-pi(), pi()),
        logpdf=lambda x, kappa: kappa * x.cos() - log(2 * pi() * kappa.bessel_i(0)),
        **SYMMETRIC,
    ),
    *continuous(
        "arcsine",
        {},
        (0, 1),
        pdf=lambda x: 1 / (pi() * sqrt(x * (1 - x))),
        cdf=lambda x: 2 * sqrt(x).asin() / pi(),
        sf=lambda x: 2 * sqrt(1 - x).asin() / pi(),
        moment=lambda n: arb(comb(2 * n, n)) / 4**n,
    ),
    *continuous("rdist", {"c": above(0, (0.8, 12))}, (-1, 1), **_SYMMETRIC_BETA),
    *continuous("semicircular", {}, (-1, 1), **special_case(_SYMMETRIC_BETA, lambda: (3,))),
    *continuous(
        "powerlaw",
        {"a": _SHAPE},
        (0, 1),
        closed=True,
        logpdf=lambda x, a: log(a) + xlogy(a - 1, x),
        moment=lambda n, a: a / (a + n),
        **from_logcdf(lambda x, a: a * log(x)),
    ),
    *continuous(
        "bradford",
        {"c": POSITIVE},
        (0, 1),
        closed=True,
        pdf=lambda x, c: c / (c.log1p() * (1 + c * x)),
        cdf=lambda x, c: (c * x).log1p() / c.log1p(),
    ),
    *continuous(
        "gausshyper",
        {"a": _SHAPE, "b": _SHAPE, "c": real(), "z": above(-1, (-0.8, 5))},
        (0, 1),
        closed=True,
        logpdf=_gauss_logpdf,
        moment=lambda n, a, b, c, z: _gauss_area(a + n, b, c, z) / _gauss_area(a, b, c, z),
    ),
    *continuous(
        "argus",
        {"chi": _SHAPE},
        (0, 1),
        pdf=_argus_pdf,
        sf=lambda x, chi: (
            lower_gamma(1.5, chi * chi * (1 - x * x) / 2) / lower_gamma(1.5, chi * chi / 2)
        ),
    ),
    *continuous(
        "trapezoid",
        {"c": PROBABILITY, "d": PROBABILITY},
        (0, 1),
        where=lambda c, d: c <= d,
        **_TRAPEZOID,
    ),
    *continuous("triang", {"c": PROBABILITY}, (0, 1), **special_case(_TRAPEZOID, lambda c: (c, c))),
    *continuous(
        "irwinhall",
        {"n": whole(1, (1, 12))},
        lambda n: (0, n),
        kinks=lambda n: (
            range(1, as_int(n)) if n < 20 else ()
        ),  # beyond, they are too slight to matter
        pdf=lambda x, n: _spline(x if x < n / 2 else n - x, n, as_int(n) - 1) if n > 1 else 1,
        cdf=lambda x, n: _spline(x, n, as_int(n)),
        sf=lambda x, n: _spline(n - x, n, as_int(n)),
        **from_cumulants(
            lambda order, n: n / 2 if order == 1 else n * arb.bernoulli(order) / order
        ),
    ),
    *(
        op
        for name in ("loguniform", "reciprocal")
        for op in continuous(
            name,
            {"a": above(0, (0.05, 3)), "b": above(0, (0.5, 30))},
            where=lambda a, b: a < b,
            **special_case(_POWER_LAW, lambda a, b: (0, a, b)),
        )
    ),
    *continuous(
        "truncpareto",
        {"b": real(), "c": above(1)},
        where=lambda b, c: b != 0,
        **special_case(_POWER_LAW, lambda b, c: (-b, 1, c)),
    ),
    *continuous(
        "truncexpon",
        {"b": POSITIVE},
        closed=True,
        **special_case(_TRUNCATED_WEIBULL, lambda b: (1, 0, b)),
    ),
    *continuous(
        "truncweibull_min",
        {"c": _SHAPE, "a": at_least(0, (0.1, 1.5)), "b": POSITIVE},
        where=lambda c, a, b: a < b,
        draw=_weibull_window,
        **_TRUNCATED_WEIBULL,
    ),
]
