"""Distributions of counts."""

from math import inf

from difffuzz.catalogue.distributions.balls import log_gamma, xlogy
from difffuzz.catalogue.distributions.declare import discrete
from difffuzz.catalogue.distributions.parameters import NOT_NEGATIVE

OPS = [
    *discrete(
        "poisson",
        {"mu": NOT_NEGATIVE},
        (0, inf),
        logpmf=lambda k, mu: xlogy(k, mu) - mu - log_gamma(k + 1),
        mean=lambda mu: mu,
        var=lambda mu: mu,
    ),
]
