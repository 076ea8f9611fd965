"""Drawing the parameters of a sampler, and the points at which its draws are counted."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf, isfinite

import numpy as np
from flint import arb, ctx
from numpy.random import Generator

from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.distributions.law import law_of
from difffuzz.catalogue.distributions.parameters import Parameter
from difffuzz.catalogue.samplers.calls import Sampler
from difffuzz.exact.number import Undecided
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.judge.traits import ordinary_range
from difffuzz.model.dtypes import Array, cast, float_format
from difffuzz.oracles.shares import reach_of

# In widths of the body from its middle. The outer ones are for long tails.
_PLACES = np.array([-6, -3, -1.7, -0.9, -0.3, 0.3, 0.9, 1.7, 3, 6])
_FAR = 2.0**60  # past it, a draw from a light tail can only be an overflow
_TRIES = 40


def _rounded(values: Sequence[float], dtype: str) -> list[float]:
    return list(cast(cast(values, dtype), "float64").tolist())


def _extreme(parameter: Parameter, rng: Generator) -> float:
    if (parameter.low, parameter.high) != (0, inf) or rng.random() < 0.5:
        return parameter.extreme(rng)
    if parameter.is_whole:
        return float(round(10 ** rng.uniform(2, 6)))
    return float(10 ** rng.choice([-rng.uniform(2, 8), rng.uniform(2, 6)]))


def _parameters(
    declared: Distribution, rng: Generator, dtype: str, is_extreme: bool
) -> list[float]:
    """Where one is extreme, the others often are too."""
    domains = list(declared.parameters.values())
    for _ in range(_TRIES):
        row = list(declared.draw(rng)) if declared.draw else [x.ordinary(rng) for x in domains]
        if is_extreme:
            row = [_extreme(x, rng) if rng.random() < 0.7 else y for x, y in zip(domains, row)]  # noqa: B905
        row = _rounded(row, dtype)
        if all(map(isfinite, row)) and declared.allows([arb(x) for x in row]):
            break
    return row


def _placing(rng: Generator, dtype: str, is_whole: bool, is_extreme: bool) -> dict[str, float]:
    if is_whole:
        return {"loc": float(rng.integers(-4, 7))}
    decades = 2 if float_format(dtype).is_half else 12
    unit = 10 ** rng.uniform(-decades, decades) if is_extreme else 1
    values = [rng.uniform(-4, 4) * unit, 2 ** rng.uniform(-2.5, 2.5) * unit]
    return dict(zip(("loc", "scale"), _rounded(values, dtype), strict=True))


def _points(
    declared: Distribution, row: list[float], rng: Generator, dtype: str, placing: dict[str, float]
) -> Array:
    """Through the body, and just past each end of the support."""
    if not (all(map(isfinite, row)) and declared.allows([arb(x) for x in row])):
        return np.zeros(len(_PLACES) + 2)
    law, (centre, width) = law_of(declared, row), (0.0, 1.0)
    with suppress(Undecided):
        centre, width = map(float, law.body)
    places = centre + min(width, 1.2) * _PLACES * rng.uniform(0.7, 1.3, len(_PLACES))
    places[[0, -1]] += width * _PLACES[[0, -1]] * rng.choice([0, 0, 3])
    standard = np.array([float(law.stretch.at(arb(u))[0]) for u in places.clip(-300, 300).tolist()])
    loc, scale = placing.get("loc", 0), placing.get("scale", 1)
    least, largest = ordinary_range(dtype)

    def beyond(end: float, side: int) -> float:
        if not isfinite(end):
            return side * min(_FAR, largest / 2)
        gap = 0.5 if declared.is_discrete else 2 * least
        return end + side * max(2 * reach_of(end, dtype, loc, scale), gap)

    body = loc + scale * (np.floor(standard) + 0.5 if declared.is_discrete else standard)
    low, high = (loc + scale * float(x) for x in (law.low, law.high))
    limit = float_format(dtype).largest / 2
    return np.array([beyond(low, -1), *body, beyond(high, 1)]).clip(-limit, limit)


def draw(declared: Distribution, samplers: Sequence[Sampler], d: Drawing) -> Drawn:
    """A case that suits one of the samplers, and mostly others too."""
    rng, is_extreme = d.rng(), d.sometimes()
    able = [x for x in samplers if d.dtype in x.dtypes] or samplers
    sampler = able[int(rng.integers(len(able)))]
    offered = [x for x in declared.placements if sampler.has(x)]
    given = [x for x in offered if sampler.needs(x) or rng.random() < 0.6]
    is_batched = sampler.is_batched and bool(given or declared.parameters) and rng.random() < 0.3
    rows, points = [], []
    for _ in range(1 + is_batched):
        row = _parameters(declared, rng, d.dtype, is_extreme)
        placing = _placing(rng, d.dtype, declared.is_discrete, is_extreme and d.sometimes())
        placing = {name: placing[name] for name in given}
        rows.append([*row, *placing.values()])
        with np.errstate(all="ignore"), ctx.workprec(128):
            points.append(_points(declared, row, rng, d.dtype, placing))
    arrays = [d.holding(x if is_batched else x[0]) for x in (points, *zip(*rows, strict=True))]
    count = 1 + len(declared.parameters)
    placements = dict(zip(given, arrays[count:], strict=True))
    return arrays[:count], {"seed": int(rng.integers(1000)), **placements}
