"""The normal distribution skewed, folded, bent, or added to an exponential variable."""

from math import comb, factorial, inf

from difffuzz.catalogue.distributions.affordable import up_to_the_fourth_moment
from difffuzz.catalogue.distributions.balls import (
    exp,
    gamma,
    log,
    normal_logpdf,
    normal_pdf,
    normal_sf,
    pi,
    sqrt,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    Parts,
    from_cumulants,
    from_logsf,
    from_score,
    moment_of_sum,
    normal_moment,
)
from difffuzz.catalogue.distributions.parameters import above, at_least, real
from difffuzz.catalogue.distributions.workings import log_normal_sf
from difffuzz.exact.functions import normal_cdf
from difffuzz.exact.number import Ball

_SHAPE = above(0, (0.3, 5))
_SPREAD = above(0, (0.25, 1.5))
_SHIFT = real((-2, 2))


def _half_normal_moment(n: int) -> Ball:
    return sqrt(2**n / pi()) * gamma((n + 1) / 2)


def _skew_normal_moment(n: int, a: Ball) -> Ball:
    """It is a normal variable plus `a` times a half-normal one, scaled."""
    return (
        moment_of_sum(n, lambda k: a**k * _half_normal_moment(k), normal_moment)
        / sqrt(1 + a * a) ** n
    )


def _johnson_moment(n: int, a: Ball, b: Ball) -> Ball:
    """Each power of a sinh is a sum of exponentials."""
    rates = [(n - 2 * k) / b for k in range(n + 1)]
    return sum((-1) ** k * comb(n, k) * exp(t * (t / 2 - a)) for k, t in enumerate(rates)) / 2**n


def _lag(z: Ball, rate: Ball) -> Ball:
    """The chance that adding an exponential variable takes a normal one past `z`."""
    return exp(rate * (rate / 2 - z)) * normal_cdf(z - rate)


def _double_pareto_pdf(x: Ball, u: Ball, s: Ball, a: Ball, b: Ball) -> Ball:
    z = (log(x) - u) / s
    return a * b / ((a + b) * x) * (_lag(z, a * s) + _lag(-z, b * s))


def _normal_laplace_cdf(z: Ball, up: Ball, down: Ball) -> Ball:
    return normal_cdf(z) - (down * _lag(z, up) - up * _lag(-z, down)) / (up + down)


def _asymmetric_laplace_sf(x: Ball, kappa: Ball) -> Ball:
    if x > 0:
        return exp(-kappa * x) / (1 + kappa * kappa)
    return 1 - exp(x / kappa) / (1 + kappa**-2)


_POWER_NORMAL: Parts = {
    "logpdf": lambda x, c: log(c) + normal_logpdf(x) + (c - 1) * log_normal_sf(x),
    **from_logsf(lambda x, c: c * log_normal_sf(x)),
}

OPS = [
    *continuous(
        "skewnorm",
        {"a": real()},
        logpdf=lambda x, a: log(2) + normal_logpdf(x) + log_normal_sf(-a * x),
        moment=_skew_normal_moment,
    ),
    *up_to_the_fourth_moment(
        continuous(
            "foldnorm",
            {"c": at_least(0, (0.2, 4))},
            (0, inf),
            closed=True,
            pdf=lambda x, c: normal_pdf(x - c) + normal_pdf(x + c),
            cdf=lambda x, c: normal_sf(c - x) - normal_sf(c + x),
            sf=lambda x, c: normal_sf(x - c) + normal_sf(x + c),
            moment=lambda n, c: _half_normal_moment(n) * (-c * c / 2).hypgeom_1f1(-n / 2, 0.5),
        )
    ),
    *continuous("powernorm", {"c": _SHAPE}, **_POWER_NORMAL),
    *continuous(
        "powerlognorm",
        {"c": _SHAPE, "s": _SPREAD},
        (0, inf),
        logpdf=lambda x, c, s: _POWER_NORMAL["logpdf"](log(x) / s, c) - log(x * s),
        **from_logsf(lambda x, c, s: c * log_normal_sf(log(x) / s)),
    ),
    *continuous(
        "gibrat",
        {},
        (0, inf),
        moment=lambda n: exp(n * n / 2),
        **from_score(log, lambda x: 1 / x),
    ),
    *continuous(
        "johnsonsb",
        {"a": _SHIFT, "b": _SHAPE},
        (0, 1),
        **from_score(lambda x, a, b: a + b * log(x / (1 - x)), lambda x, a, b: b / (x * (1 - x))),
    ),
    *continuous(
        "johnsonsu",
        {"a": _SHIFT, "b": above(0, (0.7, 5))},
        moment=_johnson_moment,
        **from_score(lambda x, a, b: a + b * x.asinh(), lambda x, a, b: b / sqrt(x * x + 1)),
    ),
    *up_to_the_fourth_moment(
        continuous(
            "exponnorm",
            {"K": _SHAPE},
            pdf=lambda x, k: _lag(x, 1 / k) / k,
            cdf=lambda x, k: normal_cdf(x) - _lag(x, 1 / k),
            sf=lambda x, k: normal_sf(x) + _lag(x, 1 / k),
            **from_cumulants(lambda n, k: factorial(n - 1) * k**n + int(n == 2)),
        )
    ),
    *continuous(
        "dpareto_lognorm",
        {"u": _SHIFT, "s": _SPREAD, "a": above(0, (1, 12)), "b": _SHAPE},
        (0, inf),
        pdf=_double_pareto_pdf,
        cdf=lambda x, u, s, a, b: _normal_laplace_cdf((log(x) - u) / s, a * s, b * s),
        sf=lambda x, u, s, a, b: _normal_laplace_cdf((u - log(x)) / s, b * s, a * s),
        moment=lambda n, u, s, a, b: a * b / ((a - n) * (b + n)) * exp(n * (u + n * s * s / 2)),
        moments_below=lambda u, s, a, b: a,
    ),
    *continuous(
        "laplace_asymmetric",
        {"kappa": _SHAPE},
        kinks=(0,),
        logpdf=lambda x, kappa: (-x * kappa if x > 0 else x / kappa) - log(kappa + 1 / kappa),
        cdf=lambda x, kappa: _asymmetric_laplace_sf(-x, 1 / kappa),
        sf=_asymmetric_laplace_sf,
        **from_cumulants(lambda n, kappa: factorial(n - 1) * (kappa**-n + (-kappa) ** n)),
    ),
]
