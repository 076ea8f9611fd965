"""The distributions of counts that several libraries have."""

from math import inf

from flint import arb

from difffuzz.catalogue.distributions.balls import (
    exp,
    log,
    log_beta,
    log_choose,
    log_gamma,
    lower_beta,
    lower_gamma,
    only_if,
    sqrt,
    square,
    upper_gamma,
    xlogy,
)
from difffuzz.catalogue.distributions.declare import discrete
from difffuzz.catalogue.distributions.parameters import (
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    between,
)
from difffuzz.catalogue.distributions.twins import InJax, InTorch
from difffuzz.exact.number import Ball

_MASS = InJax("pmf logpmf")
_SUCCESS = between(0, 1, "(]")
_ONLY_IN_TORCH = {"scipy": None, "placements": ()}


def _floor_without_tie(x: Ball) -> Ball:
    """Where it is whole, it and the count below are equally likely."""
    only_if(not (x.is_integer() and x > 0))
    return x.floor().max(arb(0))


def _binary_entropy(p: Ball) -> Ball:
    return -xlogy(p, p) - xlogy(1 - p, 1 - p)


def _failures_logpmf(k: Ball, n: Ball, p: Ball) -> Ball:
    """Of the failures before the nth success."""
    return log_choose(k + n - 1, k) + xlogy(n, p) + xlogy(k, 1 - p)


def _binomial_kurtosis(n: Ball, p: Ball) -> Ball:
    only_if(n > 0 and 0 < p < 1)
    return (1 - 6 * p * (1 - p)) / (n * p * (1 - p))


OPS = [
    *discrete(
        "bernoulli",
        {"p": PROBABILITY},
        (0, 1),
        pmf=lambda k, p: p if k == 1 else 1 - p,
        mode=lambda p: only_if(p != 0.5) and int(p > 0.5),
        jax=InJax("pmf logpmf cdf ppf", unplaced="cdf ppf"),
        torch=InTorch("Bernoulli({chance})", "entropy mode"),
    ),
    *discrete(
        "binom",
        {"n": COUNT, "p": PROBABILITY},
        lambda n, p: (0, n),
        logpmf=lambda k, n, p: log_choose(n, k) + xlogy(k, p) + xlogy(n - k, 1 - p),
        mean=lambda n, p: n * p,
        var=lambda n, p: n * p * (1 - p),
        skew=lambda n, p: only_if(n > 0 and 0 < p < 1) and (1 - 2 * p) / sqrt(n * p * (1 - p)),
        kurtosis=_binomial_kurtosis,
        mode=lambda n, p: _floor_without_tie((n + 1) * p),
        jax=_MASS,
        torch=InTorch("Binomial({n}, {chance})", "entropy mode"),
    ),
    *discrete(
        "betabinom",
        {"n": COUNT, "a": POSITIVE, "b": POSITIVE},
        lambda n, a, b: (0, n),
        logpmf=lambda k, n, a, b: log_choose(n, k) + log_beta(k + a, n - k + b) - log_beta(a, b),
        jax=_MASS,
    ),
    *discrete(
        "poisson",
        {"mu": NOT_NEGATIVE},
        (0, inf),
        logpmf=lambda k, mu: xlogy(k, mu) - mu - log_gamma(k + 1),
        cdf=lambda k, mu: upper_gamma(k + 1, mu),
        sf=lambda k, mu: lower_gamma(k + 1, mu),
        mean=lambda mu: mu,
        var=lambda mu: mu,
        mode=_floor_without_tie,
        jax=InJax("pmf logpmf cdf entropy"),
        torch=InTorch("Poisson({mu})", "mode"),
    ),
    *discrete(
        "geom",
        {"p": _SUCCESS},
        (1, inf),
        logpmf=lambda k, p: xlogy(k - 1, 1 - p) + log(p),
        sf=lambda k, p: exp(xlogy(k, 1 - p)),
        mean=lambda p: 1 / p,
        var=lambda p: (1 - p) / (p * p),
        skew=lambda p: only_if(p < 1) and (2 - p) / sqrt(1 - p),
        kurtosis=lambda p: only_if(p < 1) and 6 + p * p / (1 - p),
        entropy=lambda p: _binary_entropy(p) / p,
        jax=_MASS,
    ),
    *discrete(
        "nbinom",
        {"n": POSITIVE, "p": _SUCCESS},
        (0, inf),
        logpmf=_failures_logpmf,
        cdf=lambda k, n, p: lower_beta(n, k + 1, p),
        sf=lambda k, n, p: lower_beta(k + 1, n, 1 - p),
        mean=lambda n, p: n * (1 - p) / p,
        var=lambda n, p: n * (1 - p) / (p * p),
        skew=lambda n, p: only_if(p < 1) and (2 - p) / sqrt(n * (1 - p)),
        kurtosis=lambda n, p: only_if(p < 1) and (6 + p * p / (1 - p)) / n,
        jax=_MASS,
    ),
    # torch counts the failures, where SciPy's geom counts the trials.
    *discrete(
        "geometric_failures",
        {"p": _SUCCESS},
        (0, inf),
        logpmf=lambda k, p: xlogy(k, 1 - p) + log(p),
        mean=lambda p: (1 - p) / p,
        var=lambda p: (1 - p) / (p * p),
        entropy=lambda p: _binary_entropy(p) / p,
        mode=0,
        torch=InTorch("Geometric({chance})", "entropy mode"),
        **_ONLY_IN_TORCH,
    ),
    # And here the successes before the nth failure, where nbinom has them the other way round.
    *discrete(
        "negative_binomial",
        {"n": POSITIVE, "p": between(0, 1, "[)")},
        (0, inf),
        logpmf=lambda k, n, p: _failures_logpmf(k, n, 1 - p),
        mean=lambda n, p: n * p / (1 - p),
        var=lambda n, p: n * p / square(1 - p),
        mode=lambda n, p: _floor_without_tie((n - 1) * p / (1 - p)),
        torch=InTorch("NegativeBinomial({n}, {chance})", "mode"),
        **_ONLY_IN_TORCH,
    ),
]
