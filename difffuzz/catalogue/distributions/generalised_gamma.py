"""Powers, logarithms and reflections of a gamma variable."""

from math import factorial, inf

from flint import arb

from difffuzz.catalogue.distributions.balls import (
    INFINITY,
    exp,
    gamma,
    log,
    log_gamma,
    lower_gamma,
    normal_logpdf,
    normal_sf,
    pi,
    sqrt,
    upper_gamma,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import (
    Parts,
    from_cumulants,
    mirrored,
    special_case,
    two_sided,
)
from difffuzz.catalogue.distributions.parameters import POSITIVE, above, real
from difffuzz.catalogue.distributions.workings import polygamma
from difffuzz.exact.number import Ball


def _stacy_logpdf(x: Ball, d: Ball, c: Ball, s: Ball) -> Ball:
    if x == 0 and c < 0:
        return -INFINITY
    return xlogy(d - 1, x / s) - (x / s) ** c + log(abs(c) / s) - log_gamma(d / c)


def _stacy_entropy(d: Ball, c: Ball, s: Ball) -> Ball:
    a = d / c
    return a + log_gamma(a) + (1 / c - a) * a.digamma() + log(s / abs(c))


# The density goes as x^(d - 1) exp(-(x / s)^c).
STACY: Parts = {
    "logpdf": _stacy_logpdf,
    "cdf": lambda x, d, c, s: (lower_gamma if c > 0 else upper_gamma)(d / c, (x / s) ** c),
    "sf": lambda x, d, c, s: (upper_gamma if c > 0 else lower_gamma)(d / c, (x / s) ** c),
    "moment": lambda n, d, c, s: s**n * gamma((d + n) / c) / gamma(d / c),
    "moments_below": lambda d, c, s: inf if c > 0 else -d,
    "entropy": _stacy_entropy,
}
_GAMMA = special_case(STACY, lambda a: (a, 1, 1))
_CHI = special_case(STACY, lambda df: (df, 2, sqrt(2)))
_WEIBULL = special_case(STACY, lambda c: (c, c, 1))
_LEVY = special_case(STACY, lambda: (-0.5, -1, 0.5))
_POWER = above(0, (0.4, 8))


def _pearson3_logpdf(x: Ball, skew: Ball) -> Ball:
    if skew == 0:
        return normal_logpdf(x)
    rate = 2 / skew
    return _GAMMA["logpdf"](rate * (x + rate), rate * rate) + log(abs(rate))


def _pearson3_sf(x: Ball, skew: Ball) -> Ball:
    if skew == 0:
        return normal_sf(x)
    rate = 2 / skew
    return (upper_gamma if skew > 0 else lower_gamma)(rate * rate, rate * (x + rate))


def _pearson3_entropy(skew: Ball) -> Ball:
    if skew == 0:
        return (log(2 * pi()) + 1) / 2
    return _GAMMA["entropy"](4 / (skew * skew)) + log(abs(skew) / 2)


OPS = [
    *continuous("erlang", {"a": POSITIVE}, (0, inf), closed=True, **_GAMMA),
    *continuous("dgamma", {"a": POSITIVE}, **two_sided(_GAMMA)),
    *continuous("chi", {"df": POSITIVE}, (0, inf), closed=True, **_CHI),
    *continuous("rayleigh", {}, (0, inf), closed=True, **special_case(_CHI, lambda: (2,))),
    *continuous("maxwell", {}, (0, inf), closed=True, **special_case(_CHI, lambda: (3,))),
    *continuous(
        "nakagami",
        {"nu": POSITIVE},
        (0, inf),
        closed=True,
        **special_case(STACY, lambda nu: (2 * nu, 2, nu.rsqrt())),
    ),
    *continuous(
        "gengamma",
        {"a": POSITIVE, "c": real()},
        (0, inf),
        where=lambda a, c: c != 0,
        closed=True,
        **special_case(STACY, lambda a, c: (a * c, c, 1)),
    ),
    *continuous(
        "halfgennorm", {"beta": _POWER}, (0, inf), **special_case(STACY, lambda beta: (1, beta, 1))
    ),
    *continuous("dweibull", {"c": _POWER}, **two_sided(_WEIBULL)),
    *continuous("weibull_max", {"c": _POWER}, (-inf, 0), **mirrored(_WEIBULL)),
    *continuous(
        "invweibull",
        {"c": above(0, (0.8, 14))},
        (0, inf),
        **special_case(STACY, lambda c: (-c, -c, 1)),
    ),
    *continuous("levy", {}, (0, inf), **_LEVY),
    *continuous("levy_l", {}, (-inf, 0), **mirrored(_LEVY)),
    *continuous(
        "loggamma",
        {"c": POSITIVE},
        logpdf=lambda x, c: c * x - exp(x) - log_gamma(c),
        cdf=lambda x, c: lower_gamma(c, exp(x)),
        sf=lambda x, c: upper_gamma(c, exp(x)),
        entropy=lambda c: log_gamma(c) - c * c.digamma() + c,
        **from_cumulants(lambda n, c: polygamma(n - 1, c)),
    ),
    *continuous(
        "moyal",  # minus the logarithm of a squared normal variable
        {},
        logpdf=lambda x: -(x + exp(-x) + log(2 * pi())) / 2,
        cdf=lambda x: sqrt(exp(-x) / 2).erfc(),
        sf=lambda x: sqrt(exp(-x) / 2).erf(),
        entropy=lambda: (log(pi()) + 1 - arb(0.5).digamma()) / 2,
        **from_cumulants(lambda n: (-1) ** n * polygamma(n - 1, arb(0.5)) - (n == 1) * log(2)),
    ),
    *continuous(
        "pearson3",
        {"skew": real((-3, 3))},
        lambda skew: (-2 / skew if skew > 0 else -inf, -2 / skew if skew < 0 else inf),
        logpdf=_pearson3_logpdf,
        cdf=lambda x, skew: _pearson3_sf(-x, -skew),
        sf=_pearson3_sf,
        entropy=_pearson3_entropy,
        **from_cumulants(lambda n, skew: factorial(n - 1) * (skew / 2) ** (n - 2) if n > 1 else 0),
    ),
]
