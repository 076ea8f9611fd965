"""The normal distribution, what is made from it, and other bells on the whole line."""

from math import inf, prod

from flint import arb

from difffuzz.catalogue.distributions.balls import (
    exp,
    gamma,
    log,
    log_beta,
    lower_beta,
    normal_logpdf,
    normal_pdf,
    normal_ppf,
    normal_sf,
    pi,
    sqrt,
    square,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import above, real
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.exact.functions import logistic, normal_cdf
from difffuzz.exact.number import Ball

_ALL = "pdf logpdf cdf logcdf sf logsf ppf"
_USUAL = "cdf icdf entropy mode"


def normal_mass(low: Ball, high: Ball) -> Ball:
    return normal_sf(low) - normal_sf(high) if low > 0 else normal_cdf(high) - normal_cdf(low)


def _truncated_moment(order: int, a: Ball, b: Ball) -> Ball:
    if order <= 0:
        return arb(order + 1)
    ends = prod([a] * (order - 1)) * normal_pdf(a) - prod([b] * (order - 1)) * normal_pdf(b)
    return (order - 1) * _truncated_moment(order - 2, a, b) + ends / normal_mass(a, b)


def _truncated_entropy(a: Ball, b: Ball) -> Ball:
    return log(sqrt(2 * pi()) * normal_mass(a, b)) + _truncated_moment(2, a, b) / 2


def _t_cdf(x: Ball, df: Ball) -> Ball:
    beyond = lower_beta(df / 2, 0.5, df / (df + x * x)) / 2 if x != 0 else arb(0.5)
    return 1 - beyond if x > 0 else beyond


def _t_moment(order: int, df: Ball) -> Ball:
    return 0 if order % 2 else prod(df * (k - 1) / (df - k) for k in range(2, order + 1, 2))


def _t_entropy(df: Ball) -> Ball:
    half = (df + 1) / 2
    return half * (half.digamma() - (df / 2).digamma()) + log(df) / 2 + log_beta(df / 2, 0.5)


def _laplace_cdf(x: Ball) -> Ball:
    return exp(x) / 2 if x < 0 else 1 - exp(-x) / 2


def _laplace_ppf(q: Ball) -> Ball:
    return log(2 * q) if q < 0.5 else -log(2 * (1 - q))


def _cauchy_ppf(q: Ball) -> Ball:
    return -q.cot_pi()


OPS = [
    *continuous(
        "norm",
        {},
        logpdf=normal_logpdf,
        cdf=normal_cdf,
        sf=normal_sf,
        ppf=normal_ppf,
        isf=lambda q: -normal_ppf(q),
        moment=lambda n: 0 if n % 2 else prod(range(1, n, 2)),
        entropy=lambda: (log(2 * pi()) + 1) / 2,
        median=0,
        mode=0,
        jax=InJax(f"{_ALL} isf"),
        torch=InTorch("Normal(loc, scale)", _USUAL),
    ),
    *continuous(
        "halfnorm",
        {},
        (0, inf),
        closed=True,
        logpdf=lambda x: normal_logpdf(x) + log(2),
        cdf=lambda x: (x / sqrt(2)).erf(),
        sf=lambda x: 2 * normal_sf(x),
        ppf=lambda q: sqrt(2) * q.erfinv(),
        isf=lambda q: -normal_ppf(q / 2),
        moment=lambda n: sqrt(2**n / pi()) * gamma((n + 1) / 2),
        entropy=lambda: (log(pi() / 2) + 1) / 2,
        mode=0,
        torch=InTorch("HalfNormal(scale)", _USUAL),
    ),
    *continuous(
        "lognorm",
        {"s": above(0, (0.15, 2.5))},
        (0, inf),
        logpdf=lambda x, s: normal_logpdf(log(x) / s) - log(s * x) if x > 0 else -inf,
        cdf=lambda x, s: normal_cdf(log(x) / s),
        sf=lambda x, s: normal_sf(log(x) / s),
        ppf=lambda q, s: exp(s * normal_ppf(q)),
        isf=lambda q, s: exp(-s * normal_ppf(q)),
        moment=lambda n, s: exp(square(n * s) / 2),
        entropy=lambda s: (log(2 * pi()) + 1) / 2 + log(s),
        mode=lambda s: exp(-s * s),
        torch=InTorch("LogNormal(scale.log(), {s})", _USUAL),
    ),
    *continuous(
        "truncnorm",
        {"a": real((-4, 3)), "b": real((-3, 4))},
        lambda a, b: (a, b),
        where=lambda a, b: a < b,
        closed=True,
        pdf=lambda x, a, b: normal_pdf(x) / normal_mass(a, b),
        cdf=lambda x, a, b: normal_mass(a, x) / normal_mass(a, b),
        sf=lambda x, a, b: normal_mass(x, b) / normal_mass(a, b),
        moment=_truncated_moment,
        entropy=_truncated_entropy,
        jax=InJax("pdf logpdf cdf logcdf sf logsf"),
    ),
    *continuous(
        "t",
        {"df": above(0, (0.5, 30))},
        logpdf=lambda x, df: (
            -(df + 1) / 2 * (x * x / df).log1p() - log(df) / 2 - log_beta(df / 2, 0.5)
        ),
        cdf=_t_cdf,
        sf=lambda x, df: _t_cdf(-x, df),
        moment=_t_moment,
        moments_below=lambda df: df,
        entropy=_t_entropy,
        median=0,
        mode=0,
        jax=InJax("pdf logpdf"),
        torch=InTorch("StudentT({df}, loc, scale)", "entropy mode"),
    ),
    *continuous(
        "cauchy",
        {},
        pdf=lambda x: 1 / (pi() * (1 + x * x)),
        cdf=lambda x: arb.atan2(arb(1), -x) / pi(),
        sf=lambda x: arb.atan2(arb(1), x) / pi(),
        ppf=_cauchy_ppf,
        isf=lambda q: -_cauchy_ppf(q),
        moments_below=1,
        entropy=lambda: log(4 * pi()),
        median=0,
        mode=0,
        jax=InJax(f"{_ALL} isf"),
        torch=InTorch("Cauchy(loc, scale)", _USUAL),
    ),
    *continuous(
        "halfcauchy",
        {},
        (0, inf),
        closed=True,
        pdf=lambda x: 2 / (pi() * (1 + x * x)),
        cdf=lambda x: 2 * x.atan() / pi(),
        sf=lambda x: 2 * (1 / x).atan() / pi(),
        ppf=lambda q: (q / 2).tan_pi(),
        isf=lambda q: (q / 2).cot_pi(),
        moments_below=1,
        entropy=lambda: log(2 * pi()),
        mode=0,
        torch=InTorch("HalfCauchy(scale)", _USUAL),
    ),
    *continuous(
        "laplace",
        {},
        kinks=(0,),
        logpdf=lambda x: -abs(x) - log(2),
        cdf=_laplace_cdf,
        sf=lambda x: _laplace_cdf(-x),
        ppf=_laplace_ppf,
        isf=lambda q: -_laplace_ppf(q),
        moment=lambda n: 0 if n % 2 else gamma(n + 1),
        entropy=lambda: 1 + log(2),
        mode=0,
        jax=InJax("pdf logpdf cdf"),
        torch=InTorch("Laplace(loc, scale)", _USUAL),
    ),
    *continuous(
        "logistic",
        {},
        pdf=lambda x: logistic(x) * logistic(-x),
        cdf=logistic,
        sf=lambda x: logistic(-x),
        ppf=lambda q: log(q / (1 - q)),
        isf=lambda q: log((1 - q) / q),
        moment=lambda n: 0 if n % 2 else (2**n - 2) * pi() ** n * abs(arb.bernoulli(n)),
        entropy=2,
        mode=0,
        jax=InJax("pdf logpdf cdf sf ppf isf"),
    ),
]
