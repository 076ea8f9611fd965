"""The range of several normal variables, over an estimate of their standard deviation."""

from collections.abc import Callable
from itertools import count
from math import inf

from flint import arb, ctx

from difffuzz.catalogue.distributions.balls import exp, log, log_gamma, pi, sqrt
from difffuzz.catalogue.distributions.declare import continuous
from difffuzz.catalogue.distributions.parameters import above
from difffuzz.exact.number import Ball, OutOfReach

Function = Callable[[Ball], Ball]
_FADED = 2.0**-56
_MAX_NODES = 200


def _on_grid(function: Function, step: Ball) -> Ball:
    """The integral over the line of a smooth bump. The trapezoid rule converges geometrically."""
    total = function(arb(0))
    for side in (-1, 1):
        for place in count(1):
            if place > _MAX_NODES:
                raise OutOfReach("an integrand that does not fade")
            total += (term := function(side * place * step))
            if term < total * _FADED:
                break
    return total * step


def _range_pdf(w: Ball, k: Ball) -> Ball:
    def at_midrange(z: Ball) -> Ball:
        return exp(-z * z) * _between(z, w) ** (k - 2)

    return k * (k - 1) / (2 * pi()) * exp(-w * w / 4) * _on_grid(at_midrange, 0.5 / sqrt(k + 1))


def _range_cdf(w: Ball, k: Ball) -> Ball:
    def at_least_one(z: Ball) -> Ball:
        return exp(-z * z / 2) * _between(z + w / 2, w) ** (k - 1)

    return k / sqrt(2 * pi()) * _on_grid(at_least_one, 0.5 / sqrt(k + 1))


def _between(middle: Ball, width: Ball) -> Ball:
    near, far = ((abs(middle) + side * width / 2) / sqrt(2) for side in (-1, 1))
    return (near.erfc() - far.erfc()) / 2


def _mixed(of_range: Function, x: Ball, k: Ball, df: Ball) -> Ball:
    """Its mean over the estimate s. The grid is in log(s), and stretches toward s = 0."""
    if ctx.prec > 128 or not (k < 30 and df > 1):
        raise OutOfReach("beyond what the grid resolves")
    constant = log(2) + df / 2 * log(df / 2) - log_gamma(df / 2)
    width = 1 / sqrt(df + k + 8)
    centre = log((df + k) / (df + x * x / 2 + k / 2)) / 2

    def weighted(t: Ball) -> Ball:
        stretch = exp(-t / 2) / 16
        s = exp(u := centre + width * (t - stretch))
        return exp(constant + df * (u - s * s / 2)) * of_range(s) * width * (1 + stretch / 2)

    return _on_grid(weighted, arb(0.36)).mid()


OPS = continuous(
    "studentized_range",
    {"k": above(1, (2, 8)), "df": above(0, (2, 40))},
    (0, inf),
    pdf=lambda x, k, df: _mixed(lambda s: s * _range_pdf(s * x, k), x, k, df),
    cdf=lambda x, k, df: _mixed(lambda s: _range_cdf(s * x, k), x, k, df),
    body=(0.9, 0.5),
    # SciPy takes seconds over each of these, as it nests a further loop around a double integral.
    lacks="ppf isf interval median mean var std stats moment entropy",
)
