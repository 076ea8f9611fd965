"""The gamma distribution and its kin."""

from math import inf

from flint import arb

from difffuzz.catalogue.distributions.balls import (
    euler,
    exp,
    gamma,
    log,
    log_gamma,
    lower_gamma,
    upper_gamma,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import POSITIVE, above
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.exact.number import Ball

_TAILS = "pdf logpdf cdf logcdf sf logsf"


def _gamma_entropy(a: Ball) -> Ball:
    return a + log_gamma(a) + (1 - a) * a.digamma()


def _inverse_gamma_entropy(a: Ball) -> Ball:
    return a + log_gamma(a) - (1 + a) * a.digamma()


def _power(x: Ball, exponent: Ball) -> Ball:
    return arb(0) if x == 0 else abs(x) ** exponent


def _gennorm_cdf(x: Ball, beta: Ball) -> Ball:
    beyond = upper_gamma(1 / beta, _power(x, beta)) / 2
    return 1 - beyond if x > 0 else beyond


OPS = [
    *continuous(
        "gamma",
        {"a": POSITIVE},
        (0, inf),
        closed=True,
        logpdf=lambda x, a: xlogy(a - 1, x) - x - log_gamma(a),
        cdf=lambda x, a: lower_gamma(a, x),
        sf=lambda x, a: upper_gamma(a, x),
        moment=lambda n, a: a.rising(n),
        entropy=_gamma_entropy,
        mode=lambda a: (a - 1).max(arb(0)),
        jax=InJax(_TAILS),
        torch=InTorch("Gamma({a}, 1 / scale)", "cdf entropy mode"),
    ),
    *continuous(
        "chi2",
        {"df": POSITIVE},
        (0, inf),
        logpdf=lambda x, df: xlogy(df / 2 - 1, x / 2) - x / 2 - log_gamma(df / 2) - log(2),
        cdf=lambda x, df: lower_gamma(df / 2, x / 2),
        sf=lambda x, df: upper_gamma(df / 2, x / 2),
        moment=lambda n, df: (df / 2).rising(n) * 2**n,
        entropy=lambda df: _gamma_entropy(df / 2) + log(2),
        mode=lambda df: (df - 2).max(arb(0)),
        jax=InJax(_TAILS),
        torch=InTorch("Chi2({df})", "cdf entropy mode"),
    ),
    *continuous(
        "expon",
        {},
        (0, inf),
        closed=True,
        logpdf=lambda x: -x,
        cdf=lambda x: -(-x).expm1(),
        sf=lambda x: exp(-x),
        ppf=lambda q: -(-q).log1p(),
        isf=lambda q: -log(q),
        moment=lambda n: gamma(n + 1),
        entropy=1,
        mode=0,
        jax=InJax(f"{_TAILS} ppf"),
        torch=InTorch("Exponential(1 / scale)", "cdf icdf entropy mode"),
    ),
    *continuous(
        "invgamma",
        {"a": POSITIVE},
        (0, inf),
        logpdf=lambda x, a: -(a + 1) * log(x) - 1 / x - log_gamma(a) if x > 0 else -inf,
        cdf=lambda x, a: upper_gamma(a, 1 / x),
        sf=lambda x, a: lower_gamma(a, 1 / x),
        moment=lambda n, a: 1 / (a - n).rising(n),
        moments_below=lambda a: a,
        entropy=_inverse_gamma_entropy,
        mode=lambda a: 1 / (a + 1),
        torch=InTorch("InverseGamma({a}, scale)", "cdf entropy mode"),
    ),
    *continuous(
        "weibull_min",
        {"c": POSITIVE},
        (0, inf),
        logpdf=lambda x, c: log(c) + xlogy(c - 1, x) - _power(x, c),
        cdf=lambda x, c: -(-(x**c)).expm1(),
        sf=lambda x, c: exp(-(x**c)),
        ppf=lambda q, c: (-(-q).log1p()) ** (1 / c),
        isf=lambda q, c: (-log(q)) ** (1 / c),
        moment=lambda n, c: gamma(1 + n / c),
        entropy=lambda c: euler() * (1 - 1 / c) - log(c) + 1,
        mode=lambda c: (1 - 1 / c) ** (1 / c) if c > 1 else 0,
        torch=InTorch("Weibull(scale, {c})", "cdf icdf entropy mode"),
    ),
    *continuous(
        "gennorm",
        {"beta": above(0, (0.5, 8))},
        kinks=(0,),
        logpdf=lambda x, b: log(b / 2) - log_gamma(1 / b) - _power(x, b),
        cdf=_gennorm_cdf,
        sf=lambda x, b: _gennorm_cdf(-x, b),
        moment=lambda n, b: 0 if n % 2 else gamma((n + 1) / b) / gamma(1 / b),
        entropy=lambda b: 1 / b - log(b / 2) + log_gamma(1 / b),
        jax=InJax("pdf logpdf cdf", unplaced="pdf logpdf cdf"),
    ),
]
