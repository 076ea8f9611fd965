"""The distributions of the Kolmogorov-Smirnov statistics."""

from collections.abc import Callable
from itertools import pairwise
from math import comb, factorial, inf, isqrt

from flint import arb, arb_mat, ctx

from difffuzz.catalogue.distributions.balls import exp, gamma, log, pi, sqrt, square
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.kinship import Parts
from difffuzz.catalogue.distributions.numerics import about
from difffuzz.catalogue.distributions.parameters import whole
from difffuzz.catalogue.distributions.workings import as_int, derivative
from difffuzz.exact.number import Ball, OutOfReach

_MAX_PIECES = 40  # of a density whose moments are worked out
_MAX_STATES = 40  # of Durbin's matrix


def _smirnov_sf(x: Ball, n: int) -> Ball:
    """Birnbaum and Tingey's sum."""
    ends = [x + arb(j) / n for j in range(n)]
    return x * sum(
        comb(n, j) * (1 - t) ** (n - j) * t ** (j - 1) for j, t in enumerate(ends) if t < 1
    )


def _kolmogorov_sf(x: Ball, n: int) -> Ball:
    """By a power of Durbin's matrix, unless the two sides cannot both be passed."""
    if x > 0.5:
        return 2 * _smirnov_sf(x, n)
    k = as_int((n * x).mid().ceil())
    h, size = k - n * x, 2 * k - 1
    if size > _MAX_STATES:
        raise OutOfReach("too large a matrix")

    def entry(i: int, j: int) -> Ball:
        if (steps := i - j + 1) <= 0:
            return arb(int(steps == 0))
        sides = (j == 0) + (i == size - 1)
        corner = (2 * h - 1) ** size if sides == 2 and h > 0.5 else 0
        return (1 - sides * h**steps + corner) / factorial(steps)

    matrix = arb_mat([[entry(i, j) for j in range(size)] for i in range(size)])
    return 1 - (matrix**n)[k - 1, k - 1] * factorial(n) / n**n


def _piecewise(sf: Callable[[Ball, int], Ball], sides: int) -> Parts:
    """Of a tail that is a polynomial of degree n between the multiples of 1 / (sides n)."""

    def knots(n: Ball) -> list[Ball]:
        return [j / (sides * n) for j in range(sides - 1, sides * as_int(n) + 1)]

    def moment(order: int, n: Ball) -> Ball:
        if sides * n > _MAX_PIECES:
            raise OutOfReach("too many pieces")
        count = (as_int(n) + order) // 2 + 1  # so that Gauss's rule is exact
        rule = [arb.legendre_p_root(count, k, weight=True) for k in range(count)]
        total = knots(n)[0] ** order
        for low, high in pairwise(knots(n)):
            for node, weight in rule:
                x = low + (high - low) * (node + 1) / 2
                total += (high - low) / 2 * weight * order * x ** (order - 1) * sf(x, as_int(n))
        return total

    return {
        "support": lambda n: ((sides - 1) / (2 * n), 1),
        "kinks": lambda n: knots(n)[1:-1],
        "pdf": lambda x, n: -derivative(lambda t: sf(t, as_int(n)), x),
        "sf": lambda x, n: sf(x, as_int(n)),
        "moment": moment,
    }


def _theta(term: Callable[[int], Ball]) -> Ball:
    """A sum whose terms fall as exp(-2 k^2) or faster, so that the last bounds the rest."""
    terms = [term(k) for k in range(1, isqrt(ctx.prec) + 1)]
    return about(sum(terms), terms[-1])


def _limit_cdf(x: Ball) -> Ball:
    if x > 1:
        return 1 - _limit_sf(x)
    return sqrt(2 * pi()) / x * _theta(lambda k: exp(-square((2 * k - 1) * pi() / x) / 8))


def _limit_sf(x: Ball) -> Ball:
    return (
        -2 * _theta(lambda k: (-1) ** k * exp(-2 * square(k * x))) if x > 1 else 1 - _limit_cdf(x)
    )


def _limit_pdf(x: Ball) -> Ball:
    if x > 1:
        return -8 * x * _theta(lambda k: (-1) ** k * k * k * exp(-2 * square(k * x)))

    def term(k: int) -> Ball:
        t = square((2 * k - 1) * pi() / x) / 8
        return (2 * t - 1) * exp(-t)

    return sqrt(2 * pi()) / (x * x) * _theta(term)


def _limit_moment(n: int) -> Ball:
    eta = log(2) if n == 1 else (1 - arb(2) ** (1 - n)) * arb(n).zeta()
    return 2 * gamma(n / 2 + 1) * eta / sqrt(2**n)


OPS = [
    *continuous("ksone", {"n": whole(1, (1, 16))}, lacks="entropy", **_piecewise(_smirnov_sf, 1)),
    *continuous(
        "kstwo",
        {"n": whole(1, (1, 16))},
        lacks="entropy mean var std stats moment",  # which take SciPy seconds
        **_piecewise(_kolmogorov_sf, 2),
    ),
    *continuous(
        "kstwobign",
        {},
        (0, inf),
        pdf=_limit_pdf,
        cdf=_limit_cdf,
        sf=_limit_sf,
        moment=_limit_moment,
    ),
]
