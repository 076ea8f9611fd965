"""The gamma distribution and its kin."""

from math import inf

from difffuzz.catalogue.distributions.balls import log_gamma, lower_gamma, upper_gamma, xlogy
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import POSITIVE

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
    ),
]
