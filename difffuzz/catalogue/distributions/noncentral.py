"""The noncentral distributions, and the normal one with a random variance."""

from math import comb, factorial, inf

from flint import ctx
from numpy.random import Generator

from difffuzz.catalogue.distributions.affordable import up_to_the_fourth_moment
from difffuzz.catalogue.distributions.balls import (
    exp,
    gamma,
    log,
    log_beta,
    log_gamma,
    pi,
    sqrt,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    Parts,
    from_cumulants,
    moment_of_sum,
    normal_moment,
    special_case,
)
from difffuzz.catalogue.distributions.parameters import above, at_least, real
from difffuzz.catalogue.distributions.workings import bessel_k, remembered
from difffuzz.exact.number import Ball

_FREEDOM = above(0, (1, 30))
_NONCENTRALITY = at_least(0, (0.2, 12))
_ORDER, _STEEPNESS = real((-3, 3)), above(0, (0.5, 5))
_constant_k = remembered(bessel_k)


def _chi2_logpdf(x: Ball, df: Ball, nc: Ball) -> Ball:
    central = xlogy(df / 2 - 1, x / 2) - x / 2 - log_gamma(df / 2) - log(2)
    return central - nc / 2 + log((nc * x / 4).hypgeom_0f1(df / 2))


def _f_logpdf(x: Ball, dfn: Ball, dfd: Ball, nc: Ball) -> Ball:
    a, b, odds = dfn / 2, dfd / 2, dfn * x / dfd
    central = log(a / b) + xlogy(a - 1, odds) - (a + b) * odds.log1p() - log_beta(a, b)
    return central - nc / 2 + log((nc / 2 * odds / (1 + odds)).hypgeom_1f1(a + b, a))


def _f_moment(n: int, dfn: Ball, dfd: Ball, nc: Ball) -> Ball:
    central = (dfd / dfn) ** n * (dfn / 2).rising(n) / (dfd / 2 - n).rising(n)
    return central * (-nc / 2).hypgeom_1f1(-n, dfn / 2)


def _t_logpdf(x: Ball, df: Ball, nc: Ball) -> Ball:
    a = (df + 1) / 2
    central = -a * (x * x / df).log1p() - log(df) / 2 - log_beta(0.5, df / 2)
    y = (nc * x / sqrt(2 * (df + x * x))).mid()
    with ctx.workprec(2 * ctx.prec):  # the two terms cancel on the side away from `nc`
        odd = 2 * y * gamma(a + 0.5) / gamma(a) * (y * y).hypgeom_1f1(a + 0.5, 1.5)
        return central - nc * nc / 2 + log((y * y).hypgeom_1f1(a, 0.5) + odd)


def _t_moment(n: int, df: Ball, nc: Ball) -> Ball:
    of_divisor = sqrt(df / 2) ** n * gamma((df - n) / 2) / gamma(df / 2)
    return of_divisor * moment_of_sum(n, lambda k: nc**k, normal_moment)


def _hyperbolic_logpdf(x: Ball, p: Ball, a: Ball, b: Ball) -> Ball:
    root, radius = sqrt(a * a - b * b), sqrt(1 + x * x)
    constant = p * log(root) - log(sqrt(2 * pi()) * _constant_k(p, root))
    return constant + b * x + (p - 0.5) * log(radius / a) + log(bessel_k(p - 0.5, a * radius))


def _hyperbolic_moment(n: int, p: Ball, a: Ball, b: Ball) -> Ball:
    """It is b v + sqrt(v) z, for a generalised inverse Gaussian v and a normal z."""
    root = sqrt(a * a - b * b)
    terms = (
        comb(n, 2 * k)
        * normal_moment(2 * k)
        * b ** (n - 2 * k)
        * bessel_k(p + n - k, root)
        / root ** (n - k)
        for k in range(n // 2 + 1)
    )
    return sum(terms) / bessel_k(p, root)


def _steepness_and_skew(rng: Generator) -> tuple[float, float]:
    a = _STEEPNESS.ordinary(rng)
    return a, a * rng.uniform(-0.9, 0.9)


_HYPERBOLIC: Parts = {"logpdf": _hyperbolic_logpdf, "moment": _hyperbolic_moment}

OPS = [
    *continuous(
        "ncx2",
        {"df": _FREEDOM, "nc": _NONCENTRALITY},
        (0, inf),
        closed=True,
        logpdf=_chi2_logpdf,
        **from_cumulants(lambda n, df, nc: 2 ** (n - 1) * factorial(n - 1) * (df + n * nc)),
    ),
    *continuous(
        "ncf",
        {"dfn": _FREEDOM, "dfd": above(0, (3, 40)), "nc": _NONCENTRALITY},
        (0, inf),
        logpdf=_f_logpdf,
        moment=_f_moment,
        moments_below=lambda dfn, dfd, nc: dfd / 2,
    ),
    *continuous(
        "nct",
        {"df": _FREEDOM, "nc": real((-3, 3))},
        logpdf=_t_logpdf,
        moment=_t_moment,
        moments_below=lambda df, nc: df,
    ),
    *continuous(
        "rice",
        {"b": at_least(0, (0.2, 6))},
        (0, inf),
        closed=True,
        pdf=lambda x, b: x * exp(-(x * x + b * b) / 2) * (x * b).bessel_i(0),
        moment=lambda n, b: sqrt(2**n) * gamma(1 + n / 2) * (-b * b / 2).hypgeom_1f1(-n / 2, 1),
    ),
    *continuous(
        "geninvgauss",
        {"p": _ORDER, "b": _STEEPNESS},
        (0, inf),
        logpdf=lambda x, p, b: (p - 1) * log(x) - b * (x + 1 / x) / 2 - log(2 * _constant_k(p, b)),
        moment=lambda n, p, b: bessel_k(p + n, b) / bessel_k(p, b),
    ),
    *up_to_the_fourth_moment(
        continuous(
            "genhyperbolic",
            {"p": _ORDER, "a": _STEEPNESS, "b": real()},
            where=lambda p, a, b: abs(b) <= a if p < 0 else abs(b) < a,
            draw=lambda rng: (_ORDER.ordinary(rng), *_steepness_and_skew(rng)),
            **_HYPERBOLIC,
        )
    ),
    *up_to_the_fourth_moment(
        continuous(
            "norminvgauss",
            {"a": _STEEPNESS, "b": real()},
            where=lambda a, b: abs(b) <= a,
            draw=_steepness_and_skew,
            **special_case(_HYPERBOLIC, lambda a, b: (-0.5, a, b)),
        )
    ),
]
