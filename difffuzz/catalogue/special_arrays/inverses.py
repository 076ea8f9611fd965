"""The inverses of distribution functions, by any one argument. Each solves the function itself."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from math import inf, log
from typing import Any

import numpy as np
from flint import arb, ctx

from difffuzz.catalogue.special_arrays import distributions as cdf
from difffuzz.catalogue.special_arrays.declare import Routine, routines
from difffuzz.catalogue.special_arrays.distributions import NONCENTRALITY, RATE, SHAPE, SHIFT
from difffuzz.catalogue.special_arrays.numerics import OfBall, root_between
from difffuzz.catalogue.special_arrays.spans import UNIT, Span, counts, up_to, within
from difffuzz.exact.functions import logistic, normal_cdf
from difffuzz.exact.number import Ball, OutOfReach, Unspecified
from difffuzz.model.dtypes import Array

POINT, SIGNED = up_to(50), within(20)
EVENTS, TRIALS = counts(0, 40), counts(1, 40)
RISING, FALLING = (0, inf), (inf, 0)  # a quantile at the probabilities 0 and 1
REACH = 16  # a root is looked for up to so many times the end of its span


def scale_of(span: Span) -> tuple[OfBall, Sequence[float]]:
    """A map from the whole line onto the unknown's domain, and where to look on that line."""
    if span == UNIT:
        return logistic, (-60, -12, -3, 0, 3, 12, 36)
    if span.low < 0:
        end = 3 if span == SHIFT else 8
        return arb.sinh, (-end, -2, -1, 0, 1, 2, end)
    reach = 2 if span == NONCENTRALITY else REACH
    return arb.exp, (-30, -6, -2, -1, 0, 1, 2, 3, log(span.high * reach))


def solve(excess: OfBall, span: Span) -> Ball:
    stretch, places = scale_of(span)
    points = [(arb(t), excess(stretch(arb(t)))) for t in places]
    pairs = list(pairwise(points))
    if any(x < y for (_, x), (_, y) in pairs) and any(x > y for (_, x), (_, y) in pairs):
        raise Unspecified("the function is not monotone, and may have several inverses")
    for (low, at_low), (high, at_high) in pairs:
        if at_low == 0:
            return stretch(low)
        if at_low * at_high < 0:
            return stretch(root_between(lambda t: excess(stretch(t)), low, high))
    if any(x.contains(0) for _, x in points):
        return arb.nan()  # more bits may tell
    raise OutOfReach("the root, if there is one, lies far out")


def inverse(
    name: str,
    forward: Callable[..., Ball],
    spans: Sequence[Span],
    unknown: int,
    ends: tuple[float, float] | None = None,
    adjust: Callable[..., Sequence[Array]] = lambda *arrays: arrays,
) -> Routine:
    """`spans` are those of `forward`. The probability takes the place of the unknown."""

    def formula(*given: Any) -> Any:
        before, target, after = given[:unknown], given[unknown], given[unknown + 1 :]
        if target == 0 or target == 1:
            return ends and ends[target == 1]
        return solve(lambda x: forward(*before, x, *after) - target, spans[unknown])

    def probability(*numbers: float) -> float:
        pairs = zip(spans, numbers, strict=True)
        with ctx.workprec(256):
            return float(forward(*(int(x) if span.is_count else arb(x) for span, x in pairs)))

    @np.errstate(invalid="ignore")
    def with_probability(*drawn: Array) -> list[Array]:
        """One that some number in the unknown's span gives, so that there is a root."""
        arrays = list(adjust(*drawn))
        arrays[unknown] = np.vectorize(probability, otypes=[float])(*arrays).clip(0, 1)
        return arrays

    own = [*spans[:unknown], UNIT, *spans[unknown + 1 :]]
    return Routine(name, formula, own, adjust=with_probability)


def more_trials(k: Array, n: Array, p: Array) -> tuple[Array, ...]:
    return k % n, n, p


def fewer_successes(k: Array, n: Array, p: Array) -> tuple[Array, ...]:
    return k, k + n, p


def normal(mean: Ball, deviation: Ball, x: Ball) -> Ball:
    return normal_cdf((x - mean) / deviation)


BETA, GAMMA = [SHAPE, SHAPE, UNIT], [RATE, SHAPE, POINT]
NORMAL = [within(4), Span(1, 20), within(4)]
CHI_SQUARE, F = [POINT, SHAPE, NONCENTRALITY], [SHAPE, SHAPE, NONCENTRALITY, POINT]
STUDENT = [SHAPE, SHIFT, SIGNED]

OPS = [
    routines(
        "quantile_function",
        inverse("gammaincinv", cdf.gammainc, [SHAPE, POINT], 1, RISING),
        inverse("gammainccinv", cdf.gammaincc, [SHAPE, POINT], 1, FALLING),
        inverse("betaincinv", cdf.betainc, BETA, 2, (0, 1)),
        inverse("betainccinv", cdf.betaincc, BETA, 2, (1, 0)),
        inverse("chdtri", cdf.chdtrc, [SHAPE, POINT], 1, FALLING),
        inverse("gdtrix", cdf.gdtr, GAMMA, 2, RISING),
        inverse("fdtri", cdf.fdtr, [SHAPE, SHAPE, POINT], 2, RISING),
        inverse("stdtrit", cdf.stdtr, [SHAPE, SIGNED], 1, (-inf, inf)),
        inverse("kolmogi", cdf.kolmogorov, [Span(0.25, 4)], 0, FALLING),
        inverse("smirnovi", cdf.smirnov, [TRIALS, UNIT], 1, (1, 0)),
    ),
    routines(
        "discrete_parameter",
        inverse("bdtri", cdf.bdtr, [EVENTS, TRIALS, UNIT], 2, adjust=more_trials),
        inverse("bdtrik", cdf.bdtr, [POINT, TRIALS, UNIT], 0, adjust=more_trials),
        inverse("bdtrin", cdf.bdtr, [EVENTS, POINT, UNIT], 1, adjust=fewer_successes),
        inverse("nbdtri", cdf.nbdtr, [EVENTS, TRIALS, UNIT], 2),
        inverse("nbdtrik", cdf.nbdtr, [POINT, TRIALS, UNIT], 0),
        inverse("nbdtrin", cdf.nbdtr, [EVENTS, POINT, UNIT], 1),
        inverse("pdtri", cdf.pdtr, [EVENTS, POINT], 1),
        inverse("pdtrik", cdf.pdtr, [POINT, POINT], 0),
    ),
    routines(
        "continuous_parameter",
        inverse("btdtria", cdf.betainc, BETA, 0),
        inverse("btdtrib", cdf.betainc, BETA, 1),
        inverse("chdtriv", cdf.chdtr, [SHAPE, POINT], 0),
        inverse("gdtria", cdf.gdtr, GAMMA, 0),
        inverse("gdtrib", cdf.gdtr, GAMMA, 1),
        inverse("fdtridfd", cdf.fdtr, [SHAPE, SHAPE, POINT], 1),
        inverse("stdtridf", cdf.stdtr, [SHAPE, SIGNED], 0),
        inverse("nrdtrimn", normal, NORMAL, 0),
        inverse("nrdtrisd", normal, NORMAL, 1),
    ),
    routines(
        "noncentral_inverse",
        inverse("chndtrix", cdf.chndtr, CHI_SQUARE, 0),
        inverse("chndtridf", cdf.chndtr, CHI_SQUARE, 1),
        inverse("chndtrinc", cdf.chndtr, CHI_SQUARE, 2),
        inverse("ncfdtridfn", cdf.ncfdtr, F, 0),
        inverse("ncfdtridfd", cdf.ncfdtr, F, 1),
        inverse("ncfdtrinc", cdf.ncfdtr, F, 2),
        inverse("ncfdtri", cdf.ncfdtr, F, 3, RISING),
        inverse("nctdtridf", cdf.nctdtr, STUDENT, 0),
        inverse("nctdtrinc", cdf.nctdtr, STUDENT, 1),
        inverse("nctdtrit", cdf.nctdtr, STUDENT, 2),
    ),
]
