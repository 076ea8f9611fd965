"""Distributions whose quantiles are made of Box-Cox transforms, and kin of the logistic."""

from math import inf
from typing import Any

from flint import arb

from difffuzz.catalogue.distributions import numerics
from difffuzz.catalogue.distributions.balls import euler, exp, gamma, log, pi, square
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    SYMMETRIC,
    Parts,
    from_cumulants,
    from_logcdf,
    moment_of_sum,
    special_case,
)
from difffuzz.catalogue.distributions.parameters import POSITIVE, above, real
from difffuzz.catalogue.distributions.workings import (
    beta,
    box_cox,
    estimated,
    log_of_inverse_box_cox,
    or_its_limit,
    polygamma,
)
from difffuzz.exact.functions import logistic
from difffuzz.exact.number import Ball

_SHAPE = real((-1, 1.5))


def _kappa_support(h: Ball, k: Ball) -> tuple[Any, Any]:
    low = -box_cox(-log(h), k) if h > 0 else 1 / k if k < 0 else -inf
    return low, 1 / k if k > 0 else inf


def _kappa_logcdf(x: Ball, h: Ball, k: Ball) -> Ball:
    return log_of_inverse_box_cox(-exp(log_of_inverse_box_cox(-x, k)), h)


def _kappa_quantile(log_p: Ball, h: Ball, k: Ball) -> Ball:
    return -box_cox(log(-box_cox(log_p, h)), k)


def _kappa_moment(n: int, h: Ball, k: Ball) -> Ball:
    """The variable is (1 - y^k) / k, where the powers of y have known means."""

    def mean_power(s: Ball) -> Ball:
        if h == 0:
            return gamma(1 + s)
        return abs(h) ** (-s - 1) * beta(1 + s, 1 / h if h > 0 else -1 / h - s)

    def moment(k: Ball) -> Ball:
        return moment_of_sum(n, lambda j: (-1) ** j * mean_power(j * k), lambda j: 1) / k**n

    return or_its_limit(moment, k, n)


def _kappa_entropy(h: Ball, k: Ball) -> Ball:
    shift = 0 if h == 0 else log(abs(h)) + (1 + 1 / h if h > 0 else -1 / h).digamma()
    return 1 - h + (1 - k) * (euler() + shift)


_KAPPA: Parts = {
    "support": _kappa_support,
    "logpdf": lambda x, h, k: (
        (1 - k) * log_of_inverse_box_cox(-x, k) + (1 - h) * _kappa_logcdf(x, h, k)
    ),
    **from_logcdf(_kappa_logcdf),
    "ppf": lambda p, h, k: _kappa_quantile(log(p), h, k),
    "isf": lambda p, h, k: _kappa_quantile((-p).log1p(), h, k),
    "moment": _kappa_moment,
    "moments_below": lambda h, k: -1 / k if k < 0 else -1 / (h * k) if h * k < 0 else inf,
    "entropy": _kappa_entropy,
}


def _half_logistic_logpdf(x: Ball, c: Ball) -> Ball:
    t = log_of_inverse_box_cox(-x, c)
    return log(2) + (1 - c) * t - 2 * exp(t).log1p()


def _half_logistic_moment(n: int, c: Ball) -> Ball:
    """The variable is (1 - u^c) / c, where u has the density 2 / (1 + u)^2 up to 1."""

    def mean_power(s: Ball) -> Ball:
        return s * ((s / 2 + 0.5).digamma() - (s / 2 + 1).digamma()) + 1

    def moment(c: Ball) -> Ball:
        return moment_of_sum(n, lambda j: (-1) ** j * mean_power(j * c), lambda j: 1) / c**n

    return or_its_limit(moment, c, n)


_HALF_LOGISTIC: Parts = {
    "support": lambda c: (0, 1 / c if c > 0 else inf),
    "closed": True,
    "logpdf": _half_logistic_logpdf,
    "cdf": lambda x, c: (-log_of_inverse_box_cox(-x, c) / 2).tanh(),
    "sf": lambda x, c: 2 * logistic(log_of_inverse_box_cox(-x, c)),
    "ppf": lambda p, c: -box_cox(-2 * p.atanh(), c),
    "isf": lambda p, c: -box_cox(log(p / (2 - p)), c),
    "moment": _half_logistic_moment,
    "entropy": lambda c: 2 - (1 + 2 * c) * log(2),
}


def _tukey_quantile(p: Ball, lam: Ball) -> Ball:
    return box_cox(log(p), lam) - box_cox((-p).log1p(), lam)


def _tukey_slope(logit: Ball, lam: Ball) -> Ball:
    """Of the quantile, by the probability."""
    return logistic(logit) ** (lam - 1) + logistic(-logit) ** (lam - 1)


def _tukey_logit(x: Ball, lam: Ball) -> Ball:
    """Of the CDF. `asinh` tames the heavy tails for Newton's method."""

    def rising(u: Ball) -> tuple[Ball, Ball]:
        found = box_cox(-exp(-u).log1p(), lam) - box_cox(-exp(u).log1p(), lam)
        slope = _tukey_slope(u, lam) * logistic(u) * logistic(-u)
        return found.asinh() - x.asinh(), slope / (1 + square(found)).sqrt()

    return x if x == 0 else numerics.root(rising, arb(1 if x > 0 else -1), arb(1))


def _tukey_moment(n: int, lam: Ball) -> Ball:
    def moment(lam: Ball) -> Ball:
        terms = moment_of_sum(
            n, lambda j: (-1) ** j * gamma(lam * j + 1), lambda j: gamma(lam * j + 1)
        )
        return terms / gamma(lam * n + 2) / lam**n

    return arb(0) if n % 2 else or_its_limit(moment, lam, n)


@estimated
def _tukey_entropy(lam: Ball) -> Ball:
    def log_slope(p: Ball) -> Ball:
        return log(p ** (lam - 1) + (1 - p) ** (lam - 1))

    return 2 * numerics.integral(log_slope, arb(0), arb(0.5), arb(1))


OPS = [
    *continuous("kappa4", {"h": _SHAPE, "k": _SHAPE}, **_KAPPA),
    *continuous("genextreme", {"c": _SHAPE}, **special_case(_KAPPA, lambda c: (0, c))),
    *continuous("genhalflogistic", {"c": above(0, (0.2, 3))}, **_HALF_LOGISTIC),
    *continuous("halflogistic", {}, **special_case(_HALF_LOGISTIC, lambda: (0,))),
    *continuous(
        "genlogistic",
        {"c": POSITIVE},
        logpdf=lambda x, c: log(c) - x - (c + 1) * exp(-x).log1p(),
        **from_logcdf(lambda x, c: -c * exp(-x).log1p()),
        **from_cumulants(lambda n, c: polygamma(n - 1, c) + (-1) ** n * polygamma(n - 1, arb(1))),
    ),
    *continuous(
        "hypsecant",
        {},
        pdf=lambda x: x.sech() / pi(),
        cdf=lambda x: 2 * exp(x).atan() / pi(),
        sf=lambda x: 2 * exp(-x).atan() / pi(),
        **SYMMETRIC,
    ),
    *continuous(
        "tukeylambda",
        {"lam": real((-0.6, 3))},
        lambda lam: (-1 / lam, 1 / lam) if lam > 0 else (-inf, inf),
        pdf=estimated(lambda x, lam: 1 / _tukey_slope(_tukey_logit(x, lam), lam)),
        cdf=estimated(lambda x, lam: logistic(_tukey_logit(x, lam))),
        sf=estimated(lambda x, lam: logistic(-_tukey_logit(x, lam))),
        ppf=_tukey_quantile,
        isf=lambda p, lam: -_tukey_quantile(p, lam),
        moment=_tukey_moment,
        moments_below=lambda lam: -1 / lam if lam < 0 else inf,
        entropy=_tukey_entropy,
        **SYMMETRIC,
    ),
]
