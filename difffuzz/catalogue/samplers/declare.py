"""The op that holds a distribution's samplers to its CDF.

`a` holds points, along its last axis. The result is the share of the draws that lie at or below
each. The distribution's parameters come next, with the axes of `a` but its last.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from math import inf, isfinite

import numpy as np
from flint import arb, ctx

from difffuzz.catalogue.distributions import formulas
from difffuzz.catalogue.distributions.declare import DECLARED
from difffuzz.catalogue.distributions.distribution import Distribution
from difffuzz.catalogue.samplers import draws
from difffuzz.catalogue.samplers.calls import PLACEMENTS, Sampler
from difffuzz.exact.deadline import with_deadline
from difffuzz.exact.number import Ball, Number, OutOfReach, Unspecified
from difffuzz.generate.drawing import drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, cast
from difffuzz.ops.gathers import ArrayOption, Gathered, broadcast, need
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.shares import Shares, rounding_of

COUNTS = (2**14, 2**16)
MAX_POINTS = 64
_PRECISIONS = (128, 384, 1024)
_TIGHT = 2.0**-50
_LARGEST_COUNT = 2.0**63


@with_deadline
def _of_a_point(*numbers: Number, name: str, given: Sequence[str], quantity: str) -> Number:
    return formulas.point_value(DECLARED[name], *numbers, given=given, quantity=quantity)


def _tail_of_draws(name: str, point: float, is_upper: bool, parameters: dict[str, float]) -> Ball:
    if DECLARED[name].is_discrete and not _fits_an_integer(name, tuple(parameters.items())):
        raise Unspecified("some of its counts are more than an integer holds")
    return _tail(name, point, is_upper, parameters)


@lru_cache(maxsize=16)
def _fits_an_integer(name: str, parameters: tuple[tuple[str, float], ...]) -> bool:
    """Only a tail that falls as a power reaches so far."""
    if DECLARED[name].moments_below == inf:
        return True
    return bool(_tail(name, _LARGEST_COUNT, True, dict(parameters)) < rounding_of("float32"))


def _tail(name: str, point: float, is_upper: bool, parameters: dict[str, float]) -> Ball:
    numbers = [Number.of(x) for x in (point, *parameters.values())]
    given, quantity = [x for x in parameters if x in PLACEMENTS], "sf" if is_upper else "cdf"
    for precision in _PRECISIONS:
        with ctx.workprec(precision):
            tail = _of_a_point(*numbers, name=name, given=given, quantity=quantity)
        if not tail.is_finite:
            raise Unspecified("it has no CDF there")
        if tail.value.rad() < _TIGHT:
            return tail.value
    raise OutOfReach("the ball is not tight")


def _gather(
    a: Array,
    *parameters: Array,
    seed: int,
    count: int,
    loc: ArrayOption = None,
    scale: ArrayOption = None,
) -> Gathered:
    need(isinstance(seed, int) and 0 <= seed < 2**31, "that is no seed")
    need(a.ndim and 0 < a.size <= MAX_POINTS, "it takes a few points")
    arrays = [*parameters, *(x for x in (loc, scale) if x is not None)]
    need(
        {x.shape for x in arrays} | {a.shape[:-1]} == {arrays[0].shape if arrays else ()},
        "no batch",
    )
    return broadcast(a, *(x[..., None] for x in arrays))


def _is_valid(declared: Distribution, case: Case) -> bool:
    """It is made in no context, as `vmap` and its kin have rules of their own for chance."""
    is_plain = (case.context, case.target) == ("plain", "new")
    is_placed = case.array_options == tuple(
        x for x in declared.placements if x in case.array_options
    )
    is_alike = len({x.dtype for x in case.operands}) == 1
    if not (
        is_plain and is_placed and is_alike and case.positional == len(declared.parameters) + 1
    ):
        return False
    points, *columns = (cast(x.values, "float64").ravel().tolist() for x in case.operands)
    is_whole = [x.is_whole for x in declared.parameters.values()]
    is_whole += [declared.is_discrete] * len(case.array_options)
    return not np.isnan(points).any() and all(
        all(isfinite(x) and (x.is_integer() or not y) for x, y in zip(row, is_whole, strict=True))
        and declared.allows([arb(x) for x in row[: len(declared.parameters)]])
        and ("scale" not in case.array_options or row[-1] > 0)
        for row in zip(*columns, strict=True)
    )


def sampled(
    declared: Distribution,
    samplers: Sequence[Sampler],
    counts: Sequence[int] = COUNTS,
) -> Op:
    return Op(
        f"{declared.name}_sample",
        "sampler",
        drawing(partial(draws.draw, declared, samplers)),
        _gather,
        spellings=[x.api() for x in samplers],
        dtypes=max((x.dtypes for x in samplers), key=len),
        result_dtype=ResultDtype.UNRULED,
        requires=partial(_is_valid, declared),
        differentiable=False,
        choices={"count": counts},
        is_structured=True,
        oracles=[Shares(partial(_tail_of_draws, declared.name))],
    )
