"""torch's `kl_divergence` between two univariate distributions, from their densities."""

import re
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

import numpy as np
from flint import arb
from numpy.random import Generator

from difffuzz.catalogue.distributions import draws, formulas
from difffuzz.catalogue.distributions.assembly import FAMILY, Later
from difffuzz.catalogue.distributions.balls import exp
from difffuzz.catalogue.distributions.declare import IN_TORCH
from difffuzz.catalogue.distributions.formulas import Placed
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import OPERAND_NAMES
from difffuzz.model.dtypes import FULL_FLOATS, Array, cast
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gathered, broadcast, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype

_BOUNDED = "Beta ContinuousBernoulli Uniform Pareto"
# By the first distribution, the second ones for which torch has a rule.
_REGISTERED = {
    "Normal": f"Normal Gumbel Laplace Exponential Gamma {_BOUNDED}",
    "Laplace": f"Laplace Normal Exponential Gamma {_BOUNDED}",
    "Gumbel": f"Gumbel Normal Exponential Gamma {_BOUNDED}",
    "Exponential": f"Exponential Gamma Gumbel Normal {_BOUNDED}",
    "Gamma": f"Gamma Exponential Gumbel Normal {_BOUNDED}",
    "Pareto": f"Exponential Gamma Normal {_BOUNDED}",
    "Beta": f"Exponential Gamma Normal {_BOUNDED}",
    "Uniform": f"Exponential Gamma Gumbel Normal {_BOUNDED}",
    "ContinuousBernoulli": "ContinuousBernoulli Exponential Normal Uniform Pareto",
    "Bernoulli": "Bernoulli Poisson",
    "Poisson": "Poisson Bernoulli Binomial",
    **{x: x for x in ("Binomial", "Geometric", "HalfNormal", "Cauchy", "LogNormal", "Chi2")},
}
_PAIRS = [(p, q) for p, seconds in _REGISTERED.items() for q in seconds.split()]
_MOMENTS_NEEDED = {"Exponential": 1, "Gamma": 1, "Normal": 2}  # by its log density
_TRIES = 12


def _names(side: str) -> list[str]:
    declared, torch = IN_TORCH[side]
    return [*declared.parameters, *torch.placements]


def _placed(side: str, numbers: Sequence[Number]) -> Placed:
    declared, torch = IN_TORCH[side]
    if (placed := formulas.placed(declared, numbers, torch.placements, logits=False)) is None:
        raise Unspecified("a parameter outside its domain")
    return placed


def _covers(outer: Placed, inner: Placed) -> bool:
    gaps: list[Any] = [outer.summary(end) - inner.summary(end) for end in ("low", "high")]
    low, high = gaps
    return not (low > 0 or high < 0)


def _divergence(*numbers: Number, p: str, q: str) -> Number:
    count = len(_names(p))
    first, second = _placed(p, numbers[:count]), _placed(q, numbers[count:])
    if not (_covers(second, first) and first.law.has_moment(_MOMENTS_NEEDED.get(q, 0))):
        return Number.of(inf)
    shift, ratio = (first.loc - second.loc) / second.scale, first.scale / second.scale
    first.law.kinks += [(kink - shift) / ratio for kink in second.law.kinks]

    def weighted(z: Ball, density: Ball) -> Ball:
        if density < exp(-(2**14)):
            return arb(0)
        there = z if shift == 0 and ratio == 1 else shift + ratio * z
        return density * (density.log() - second.law.log_density(there) - ratio.log())

    result = first.law.expectation(weighted)
    return formulas.settled(result, is_estimated=first.law.is_estimated)


def _gather(*operands: Array, p: str, q: str) -> Gathered:
    need((p, q) in _PAIRS, "torch has no rule for this pair")
    need(len(operands) == len(_names(p) + _names(q)), "they have another number of parameters")
    return broadcast(*operands)


def _draw_side(d: Drawing, rng: Generator, side: str) -> list[float]:
    if side == "Uniform":  # so that it often lies within another's support, or around it
        low, high = draws.choose(rng, [(0, 1), (0, 1), (0.5, 6), (-3, 3), (-3, 3)])
        row = np.sort(rng.uniform(low, high, 2))
        return list(cast(row, d.dtype).tolist())
    declared, torch = IN_TORCH[side]
    return list(draws.Batch(d, rng, declared, torch.placements, 1, is_tame=True).rows[0].tolist())


def _draw_set(d: Drawing, rng: Generator, p: str, q: str) -> list[float]:
    """Mostly with a finite divergence, if the pair can have one."""
    for _ in range(_TRIES if rng.random() < 0.8 else 1):
        own, other = _draw_side(d, rng, p), _draw_side(d, rng, q)
        if p == q == "Binomial":  # torch refuses if the second has more trials
            other[0] = own[0] - (rng.random() < 0.2)
        first, second = _placed(p, [*map(Number.of, own)]), _placed(q, [*map(Number.of, other)])
        if _covers(second, first):
            break
    return own + other


@drawing
def _arguments(d: Drawing) -> Drawn:
    rng = d.rng()
    p, q = draws.choose(rng, _PAIRS)
    columns = np.array([_draw_set(d, rng, p, q) for _ in range(2)]).T
    return [d.holding(x) for x in columns], {"p": p, "q": q}


def _made(side: str, start: int) -> str:
    letters = dict(zip(_names(side), OPERAND_NAMES[start:], strict=False))
    call = re.sub(r"\b(loc|scale)\b", r"{\1}", IN_TORCH[side][1].call)
    return f"torch.distributions.{call.format(chance=letters.get('p'), **letters)}"


def _apis() -> Iterator[Api]:
    firsts = (f"{_made(x, 0)} if p == {x!r} else " for x in _REGISTERED)
    seconds = (
        f"{_made(x, start)} if q == {x!r} and len(shapes) == {start + len(_names(x))} else "
        for x in _REGISTERED
        for start in (1, 2)
    )
    path = "torch.distributions.kl_divergence"
    yield Api(path, template=f"{path}({''.join(firsts)}None, {''.join(seconds)}None)")


OPS = [
    Op(
        "univariate_kl",
        FAMILY,
        _arguments,
        _gather,
        with_deadline(_divergence),
        Accuracy.FUNCTION,
        Later(_apis),
        FULL_FLOATS,
        ResultDtype.COMMON,
        requires=lambda case: case.target == "new" and len({x.dtype for x in case.operands}) == 1,
        choices=dict.fromkeys("pq", tuple(_REGISTERED)),
        is_structured=True,
    )
]
