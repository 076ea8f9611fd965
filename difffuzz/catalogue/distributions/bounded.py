"""The beta distribution and its kin, and others on an interval or a circle."""

from functools import lru_cache
from math import inf
from typing import Any

from flint import arb, ctx

from difffuzz.catalogue.distributions.balls import (
    euler,
    exp,
    log,
    log_beta,
    lower_beta,
    only_if,
    pi,
    square,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import POSITIVE, REAL, above, at_least, between
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.exact.functions import logistic
from difffuzz.exact.number import Ball

_TWO_SHAPES = {"a": POSITIVE, "b": POSITIVE}
_DEGREES = above(0, (0.7, 30))
_CHANCE = between(0, 1)
_ONLY_IN_TORCH: dict[str, Any] = {"scipy": None, "placements": ()}
_RELAXED = {"temperature": above(0, (0.3, 4)), "p": _CHANCE}


def _beta_entropy(a: Ball, b: Ball) -> Ball:
    slopes = (a + b - 2) * (a + b).digamma() - (a - 1) * a.digamma() - (b - 1) * b.digamma()
    return log_beta(a, b) + slopes


def _beta_mode(a: Ball, b: Ball) -> Ball:
    only_if(a > 1 or b > 1)
    left, right = (a - 1).max(arb(0)), (b - 1).max(arb(0))
    return left / (left + right)


def _f_logpdf(x: Ball, m: Ball, n: Ball) -> Ball:
    shape = xlogy(m / 2 - 1, x) - (m + n) / 2 * (m * x / n).log1p()
    return shape + m / 2 * log(m / n) - log_beta(m / 2, n / 2)


def _kumaraswamy_entropy(a: Ball, b: Ball) -> Ball:
    return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + euler()) - log(a * b)


def _kumaraswamy_logpdf(x: Ball, a: Ball, b: Ball) -> Ball:
    return log(a * b) + xlogy(a - 1, x) + xlogy(b - 1, -(a * log(x)).expm1() if x > 0 else 1)


def _logit(p: Ball) -> Ball:
    return log(p / (1 - p))


def _tilted_logpdf(x: Ball, p: Ball) -> Ball:
    """Of the continuous Bernoulli distribution, which is the uniform one tilted by the logit."""
    return arb(0) if p == 0.5 else (tilt := _logit(p)) * x + log(tilt / tilt.expm1())


def _tilted_mean(p: Ball) -> Ball:
    return arb(0.5) if p == 0.5 else p / (2 * p - 1) - 1 / _logit(p)


def _tilted_var(p: Ball) -> Ball:
    return arb(1) / 12 if p == 0.5 else 1 / square(_logit(p)) - p * (1 - p) / square(1 - 2 * p)


def _relaxed_logit_pdf(x: Ball, temperature: Ball, p: Ball) -> Ball:
    z = temperature * x - _logit(p)
    return temperature * logistic(z) * logistic(-z)


def _relaxed_pdf(x: Ball, temperature: Ball, p: Ball) -> Ball:
    only_if(0 < x < 1)
    return _relaxed_logit_pdf(_logit(x), temperature, p) / (x * (1 - x))


@lru_cache(maxsize=8)
def _circle_total(kappa: tuple[int, int], precision: int) -> Ball:
    """An integral of von Mises's density would otherwise work this out at each node."""
    return 2 * pi() * arb(kappa).bessel_i(0)


def _vonmises_pdf(x: Ball, kappa: Ball) -> Ball:
    if not kappa.is_exact():
        return exp(kappa * x.cos()) / (2 * pi() * kappa.bessel_i(0))
    return exp(kappa * x.cos()) / _circle_total(kappa.man_exp(), ctx.prec)


def _resultant(kappa: Ball) -> Ball:
    return kappa.bessel_i(1) / kappa.bessel_i(0)


def _wrapped_cdf(x: Ball, c: Ball) -> Ball:
    sin, cos = (x / 2).sin_cos()
    return arb.atan2((1 + c) * sin, (1 - c) * cos) / pi()


def _wrapped_ppf(q: Ball, c: Ball) -> Ball:
    return 2 * arb.atan2((1 - c) * q.sin_pi(), (1 + c) * q.cos_pi())


OPS = [
    *continuous(
        "beta",
        _TWO_SHAPES,
        (0, 1),
        closed=True,
        logpdf=lambda x, a, b: xlogy(a - 1, x) + xlogy(b - 1, 1 - x) - log_beta(a, b),
        cdf=lambda x, a, b: lower_beta(a, b, x),
        sf=lambda x, a, b: lower_beta(b, a, 1 - x),
        moment=lambda n, a, b: a.rising(n) / (a + b).rising(n),
        entropy=_beta_entropy,
        mode=_beta_mode,
        jax=InJax("pdf logpdf cdf logcdf sf logsf"),
        torch=InTorch("Beta({a}, {b})", "entropy mode"),
    ),
    *continuous(
        "f",
        {"dfn": _DEGREES, "dfd": _DEGREES},
        (0, inf),
        logpdf=_f_logpdf,
        cdf=lambda x, m, n: lower_beta(m / 2, n / 2, m * x / (m * x + n)),
        sf=lambda x, m, n: lower_beta(n / 2, m / 2, n / (m * x + n)),
        moment=lambda k, m, n: (n / m) ** k * (m / 2).rising(k) / (n / 2 - k).rising(k),
        moments_below=lambda m, n: n / 2,
        entropy=lambda m, n: (
            log(n / m)
            + log_beta(m / 2, n / 2)
            + (1 - m / 2) * (m / 2).digamma()
            - (1 + n / 2) * (n / 2).digamma()
            + (m + n) / 2 * ((m + n) / 2).digamma()
        ),
        mode=lambda m, n: (m - 2).max(arb(0)) / m * n / (n + 2),
        torch=InTorch("FisherSnedecor({dfn}, {dfd})", "mode"),
    ),
    *continuous(
        "uniform",
        {},
        (0, 1),
        closed=True,
        pdf=lambda x: 1,
        cdf=lambda x: x,
        ppf=lambda q: q,
        moment=lambda n: arb(1) / (n + 1),
        skew=0,
        entropy=0,
        jax=InJax("pdf logpdf cdf ppf"),
    ),
    *continuous(
        "uniform_between",
        {"low": REAL, "high": REAL},
        lambda a, b: (a, b),
        where=lambda a, b: a < b,
        pdf=lambda x, a, b: 1 / (b - a),
        cdf=lambda x, a, b: (x - a) / (b - a),
        sf=lambda x, a, b: (b - x) / (b - a),
        ppf=lambda q, a, b: a + q * (b - a),
        mean=lambda a, b: (a + b) / 2,
        var=lambda a, b: square(b - a) / 12,
        skew=0,
        kurtosis=lambda a, b: arb(-6) / 5,
        entropy=lambda a, b: log(b - a),
        torch=InTorch("Uniform({low}, {high})", "cdf icdf entropy"),
        **_ONLY_IN_TORCH,
    ),
    *continuous(
        "kumaraswamy",
        _TWO_SHAPES,
        (0, 1),
        logpdf=_kumaraswamy_logpdf,
        cdf=lambda x, a, b: -(b * (-(x**a)).log1p()).expm1(),
        ppf=lambda q, a, b: (-((-q).log1p() / b).expm1()) ** (1 / a),
        moment=lambda n, a, b: b * exp(log_beta(1 + n / a, b)),
        entropy=_kumaraswamy_entropy,
        mode=lambda a, b: only_if(a > 1 and b > 1) and ((a - 1) / (a * b - 1)) ** (1 / a),
        torch=InTorch("Kumaraswamy({a}, {b})", "cdf icdf entropy mode"),
        **_ONLY_IN_TORCH,
    ),
    *continuous(
        "continuous_bernoulli",
        {"p": _CHANCE},
        (0, 1),
        closed=True,
        logpdf=_tilted_logpdf,
        cdf=lambda x, p: x if p == 0.5 else (_logit(p) * x).expm1() / _logit(p).expm1(),
        ppf=lambda q, p: q if p == 0.5 else (q * _logit(p).expm1()).log1p() / _logit(p),
        mean=_tilted_mean,
        var=_tilted_var,
        entropy=lambda p: -_tilted_logpdf(_tilted_mean(p), p),
        torch=InTorch("ContinuousBernoulli({chance})", "cdf icdf entropy"),
        **_ONLY_IN_TORCH,
    ),
    *continuous(
        "relaxed_bernoulli",
        _RELAXED,
        (0, 1),
        pdf=_relaxed_pdf,
        torch=InTorch("RelaxedBernoulli({temperature}, {chance})", "", has_moments=False),
        **_ONLY_IN_TORCH,
    ),
    *continuous(
        "logit_relaxed_bernoulli",
        _RELAXED,
        pdf=_relaxed_logit_pdf,
        torch=InTorch(
            "relaxed_bernoulli.LogitRelaxedBernoulli({temperature}, {chance})",
            "",
            has_moments=False,
        ),
        **_ONLY_IN_TORCH,
    ),
    *continuous(
        "vonmises",
        {"kappa": at_least(0)},
        lambda kappa: (-pi(), pi()),
        is_circular=True,
        placements=("loc",),  # its docs say that a scale has no effect
        pdf=_vonmises_pdf,
        entropy=lambda kappa: log(2 * pi() * kappa.bessel_i(0)) - kappa * _resultant(kappa),
        mean=0,
        skew=0,
        median=0,
        mode=0,
        circular_var=lambda kappa: 1 - _resultant(kappa),
        lacks="support",
        jax=InJax("pdf logpdf", unplaced="pdf logpdf"),
        torch=InTorch(
            "VonMises(loc, {kappa})",
            "mean variance mode",
            has_moments=False,
            variance="circular_var",
        ),
    ),
    *continuous(
        "wrapcauchy",
        {"c": _CHANCE},
        lambda c: (0, 2 * pi()),
        closed=True,
        pdf=lambda x, c: (1 - c * c) / (2 * pi() * (1 + c * c - 2 * c * x.cos())),
        cdf=_wrapped_cdf,
        ppf=_wrapped_ppf,
        mean=lambda c: pi(),
        skew=0,
        entropy=lambda c: log(2 * pi() * (1 - c * c)),
        jax=InJax("pdf logpdf", unplaced="pdf logpdf"),
    ),
]
