"""Discrete distributions whose masses fall geometrically or as a power, and a few others."""

from collections.abc import Callable
from math import factorial, inf

import numpy as np
from flint import arb

from difffuzz.catalogue.distributions.affordable import not_far_out
from difffuzz.catalogue.distributions.balls import exp, log, log_beta, log_choose, sqrt
from difffuzz.catalogue.distributions.declare import discrete
from difffuzz.catalogue.distributions.kinship import (
    SYMMETRIC,
    from_cumulants,
    from_factorial_moments,
    from_logsf,
    moment_of_sum,
)
from difffuzz.catalogue.distributions.parameters import POSITIVE, above, at_least, between, whole
from difffuzz.catalogue.distributions.workings import (
    as_int,
    beta,
    derivative,
    estimated,
    long_sum,
    remembered,
)
from difffuzz.exact.number import Ball

_RATE = above(0, (0.1, 3))
_INDEX = above(0, (1, 14))  # of a tail, so that the first few moments mostly exist


def _discrete_laplace_sf(k: Ball, a: Ball) -> Ball:
    return exp(-a * k) / (exp(a) + 1) if k >= 0 else 1 - _discrete_laplace_sf(-k - 1, a)


@remembered
def _harmonic(a: Ball, n: Ball) -> Ball:
    return sum(arb(k) ** -a for k in range(1, as_int(n) + 1))


def _yule_logpmf(k: Ball, a: Ball) -> Ball:
    return log(a) + log_beta(k, a + 1)


def _waring_logpmf(k: Ball, n: Ball, a: Ball, b: Ball) -> Ball:
    if n == 0:
        return log(int(k == 0))
    return log_choose(n + k - 1, k) + log_beta(a + n, b + k) - log_beta(a, b)


def _slow_entropy(logpmf: Callable[..., Ball], start: int) -> Callable[..., Ball]:
    def entropy(*parameters: Ball) -> Ball:
        return -long_sum(lambda k: (found := logpmf(k, *parameters)) * exp(found), start)

    return estimated(entropy)


_YULE_EXCESS = from_factorial_moments(lambda n, a: factorial(n) ** 2 / (a - n).rising(n))  # over 1

OPS = [
    *discrete(
        "randint",
        {"low": whole(-inf, (-10, 10)), "high": whole(-inf, (-3, 30))},
        lambda low, high: (low, high - 1),
        where=lambda low, high: low < high,
        pmf=lambda k, low, high: 1 / (high - low),
        cdf=lambda k, low, high: (k + 1 - low) / (high - low),
        mean=lambda low, high: (low + high - 1) / 2,
        skew=0,
    ),
    *discrete(
        "planck",
        {"lambda_": _RATE},
        (0, inf),
        pmf=lambda k, rate: -(-rate).expm1() * exp(-rate * k),
        **from_logsf(lambda k, rate: -rate * (k + 1)),
        **from_factorial_moments(lambda n, rate: factorial(n) / rate.expm1() ** n),
    ),
    *discrete(
        "boltzmann",
        {"lambda_": _RATE, "N": whole(1)},
        lambda rate, n: (0, n - 1),
        pmf=lambda k, rate, n: (-rate).expm1() * exp(-rate * k) / (-rate * n).expm1(),
        cdf=lambda k, rate, n: (-rate * (k + 1)).expm1() / (-rate * n).expm1(),
        sf=lambda k, rate, n: (rate * (n - k - 1)).expm1() / (rate * n).expm1(),
    ),
    *discrete(
        "dlaplace",
        {"a": _RATE},
        (-inf, inf),
        pmf=lambda k, a: (a / 2).tanh() * exp(-a * abs(k)),
        cdf=lambda k, a: _discrete_laplace_sf(-k - 1, a),
        sf=_discrete_laplace_sf,
        **SYMMETRIC,
    ),
    *not_far_out(
        discrete(
            "logser",
            {"p": between(0, 1)},
            (1, inf),
            pmf=lambda k, p: -(p**k) / (k * (-p).log1p()),
            **from_factorial_moments(
                lambda n, p: -factorial(n - 1) * (p / (1 - p)) ** n / (-p).log1p()
            ),
        ),
        lambda p, q, *_: -np.log(p) / (1 - q),
    ),
    *not_far_out(
        discrete(
            "zipf",
            {"a": above(1, (1.8, 12))},
            (1, inf),
            pmf=lambda k, a: k**-a / a.zeta(),
            sf=lambda k, a: a.zeta(k + 1) / a.zeta(),
            moment=lambda n, a: (a - n).zeta() / a.zeta(),
            moments_below=lambda a: a - 1,
            entropy=lambda a: log(a.zeta()) - a * derivative(arb.zeta, a) / a.zeta(),
        ),
        lambda p, a, *_: p ** (-1 / (a - 1)),
    ),
    *discrete(
        "zipfian",
        {"a": at_least(0, (0.2, 4)), "n": whole(1)},
        lambda a, n: (1, n),
        pmf=lambda k, a, n: k**-a / _harmonic(a, n),
    ),
    *discrete(
        "yulesimon",
        {"alpha": _INDEX},
        (1, inf),
        logpmf=_yule_logpmf,
        entropy=_slow_entropy(_yule_logpmf, 1),
        sf=lambda k, a: k * beta(k, a + 1),
        moment=lambda n, a: moment_of_sum(
            n, lambda k: _YULE_EXCESS["moment"](k, a) if k else 1, lambda k: 1
        ),
        moments_below=lambda a: a,
    ),
    *not_far_out(
        discrete(
            "betanbinom",
            {"n": whole(0, (1, 10)), "a": above(0, (2, 16)), "b": above(0, (0.4, 6))},
            (0, inf),
            logpmf=_waring_logpmf,
            entropy=_slow_entropy(_waring_logpmf, 0),
            moments_below=lambda n, a, b: a if n > 0 else inf,
            **from_factorial_moments(
                lambda j, n, a, b: n.rising(j) * b.rising(j) / (a - j).rising(j)
            ),
        ),
        lambda p, n, a, b, *_: (1 + n) * (1 + b) * p ** (-1 / a),
    ),
    *discrete(
        "skellam",
        {"mu1": POSITIVE, "mu2": POSITIVE},
        (-inf, inf),
        pmf=lambda k, a, b: exp(-a - b) * (a / b) ** (k / 2) * (2 * sqrt(a * b)).bessel_i(abs(k)),
        **from_cumulants(lambda n, a, b: a + (-1) ** n * b),
    ),
]
