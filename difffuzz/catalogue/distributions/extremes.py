"""The distributions of extreme values, and of what exceeds a threshold."""

from math import factorial, inf, prod
from typing import Any

from flint import arb

from difffuzz.catalogue.distributions.balls import euler, exp, log, only_if, pi, sqrt, square, xlogy
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import above, real
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.exact.number import Ball

_IN_JAX = InJax("pdf logpdf cdf logcdf sf logsf ppf")


def _gumbel_skew() -> Ball:
    return 12 * sqrt(6) * arb(3).zeta() / pi() ** 3


def _hazard(x: Ball, c: Ball) -> Ball:
    """The generalised Pareto distribution's, added up from 0."""
    return x if c == 0 else (c * x).log1p() / c


def _genpareto_logpdf(x: Ball, c: Ball) -> Ball:
    return xlogy(-1 - 1 / c, 0) if c * x == -1 else -(1 + c) * _hazard(x, c)


def _at_hazard(hazard: Ball, c: Ball) -> Ball:
    return hazard if c == 0 else (c * hazard).expm1() / c


_OF_BOTH_GUMBELS: dict[str, Any] = {
    "var": lambda: square(pi()) / 6,
    "kurtosis": lambda: arb(12) / 5,
    "entropy": lambda: euler() + 1,
    "mode": 0,
}

OPS = [
    *continuous(
        "gumbel_r",
        {},
        logpdf=lambda x: -x - exp(-x),
        cdf=lambda x: exp(-exp(-x)),
        sf=lambda x: -(-exp(-x)).expm1(),
        ppf=lambda q: -log(-log(q)),
        isf=lambda q: -log(-(-q).log1p()),
        mean=euler,
        skew=_gumbel_skew,
        jax=_IN_JAX,
        torch=InTorch("Gumbel(loc, scale)", "cdf icdf entropy mode"),
        **_OF_BOTH_GUMBELS,
    ),
    *continuous(
        "gumbel_l",
        {},
        logpdf=lambda x: x - exp(x),
        cdf=lambda x: -(-exp(x)).expm1(),
        sf=lambda x: exp(-exp(x)),
        ppf=lambda q: log(-(-q).log1p()),
        isf=lambda q: log(-log(q)),
        mean=lambda: -euler(),
        skew=lambda: -_gumbel_skew(),
        jax=_IN_JAX,
        **_OF_BOTH_GUMBELS,
    ),
    *continuous(
        "pareto",
        {"b": above(0, (0.5, 15))},
        (1, inf),
        closed=True,
        logpdf=lambda x, b: log(b) - (b + 1) * log(x),
        cdf=lambda x, b: -(-b * log(x)).expm1(),
        sf=lambda x, b: x**-b,
        ppf=lambda q, b: exp(-(-q).log1p() / b),
        isf=lambda q, b: q ** (-1 / b),
        moment=lambda n, b: b / (b - n),
        moments_below=lambda b: b,
        entropy=lambda b: 1 + 1 / b - log(b),
        mode=1,
        jax=_IN_JAX,
        torch=InTorch("Pareto(scale, {b})", "cdf icdf entropy mode"),
    ),
    *continuous(
        "genpareto",
        {"c": real((-1.2, 1))},
        lambda c: (0, -1 / c if c < 0 else inf),
        closed=True,
        logpdf=_genpareto_logpdf,
        cdf=lambda x, c: -(-_hazard(x, c)).expm1(),
        sf=lambda x, c: exp(-_hazard(x, c)),
        ppf=lambda q, c: _at_hazard(-(-q).log1p(), c),
        isf=lambda q, c: _at_hazard(-log(q), c),
        moment=lambda n, c: factorial(n) / prod(1 - k * c for k in range(1, n + 1)),
        moments_below=lambda c: 1 / c if c > 0 else inf,
        entropy=lambda c: 1 + c,
        mode=lambda c: only_if(c > -1) and 0,
        torch=InTorch(
            "GeneralizedPareto(loc, scale, {c})",
            "cdf icdf log_cdf log_survival_function entropy mode",
            only_float32="log_prob cdf log_cdf log_survival_function",
        ),
    ),
]
