"""Unary and binary functions. Each is the plain op, masked where an input is.

One that has a domain is also masked outside it:
https://numpy.org/doc/stable/reference/maskedarray.generic.html#operations-on-masked-arrays
"""

from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from difffuzz.catalogue.elementwise import arithmetic, elementary, logic, parts, powers
from difffuzz.catalogue.masked.declare import MASKED, Plain, masked
from difffuzz.catalogue.masked.drawing import mask, masked_array, with_mask, with_ties
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.domains import anywhere
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.regions import Domain
from difffuzz.generate.values import draw_dense
from difffuzz.model.case import SCALAR_DTYPES, Case, Index, Scalar
from difffuzz.model.dtypes import (
    FLOATS,
    REALS,
    Array,
    cast,
    float_format,
    is_inexact,
    kind,
)
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, broadcast, need
from difffuzz.ops.op import Accuracy, Formula, Op

PLAIN = {op.name: op for x in (arithmetic, elementary, logic, parts, powers) for op in x.OPS}

# NumPy's names for each plain op, where they are not its own.
NAMES = {
    **{f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    "abs": "abs absolute",
    "conj": "conjugate",
    "neg": "negative",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide true_divide",
    "remainder": "remainder mod",
    "pow": "power",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "bitwise_left_shift": "left_shift",
    "bitwise_right_shift": "right_shift",
}
EVERYWHERE = """
    abs angle conj neg floor ceil exp sin cos atan sinh cosh tanh asinh logical_not
    add sub mul atan2 hypot maximum minimum eq ne lt le gt ge logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
"""
WITH_A_DOMAIN = "sqrt log log2 log10 tan asin acos acosh atanh pow"
DIVISIONS = "div floor_divide remainder fmod"
_MARGIN = 8  # short of an overflow


def one(a: Array) -> Gathered:
    return broadcast(a)


def two(a: Array, b: Array) -> Gathered:
    return broadcast(a, b)


def operands_in(domains: list[Domain]) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape()
        if len(domains) == 1:
            return with_mask(d, draw_dense(d.draw, shape, d.dtype, domains[0])), {}
        a, b = (draw_dense(d.draw, d.broadcastable(shape), d.dtype, x) for x in domains)
        if d.flip():  # zeros and ties are where comparisons and divisions change course
            b = with_ties(d, b.shape, np.append(a.values, cast([0] * (a.size // 2), d.dtype)))
        if not d.sometimes():
            return [*with_mask(d, a), *with_mask(d, b)], {}
        if b.size and d.flip():
            b = Scalar(cast(b.values.flat[0], SCALAR_DTYPES[kind(d.dtype)]))
        return [*with_mask(d, a), b], {}

    return drawing(draw)


def where_unmasked(formula: Formula) -> Formula:
    return lambda *numbers: formula(*numbers) if all(x.stored for x in numbers) else MASKED


def in_its_domain(formula: Formula, *, divides: bool = False) -> Formula:
    def guarded(*numbers: Number) -> Any:
        if divides and numbers[1].is_zero:
            return MASKED
        if not all(x.is_finite for x in numbers):
            raise Unspecified("the docs do not say whether a domain has infinities and NaN")
        if not (result := Number.of(formula(*numbers))).is_finite:
            return MASKED
        dtype = numbers[0].dtype or "float64"  # a number that a convention makes has none
        if is_inexact(dtype) and not abs(result.value) * _MARGIN < float_format(dtype).largest:
            raise Unspecified("the docs do not say whether an overflow is masked")
        return result

    return guarded


def version_of(name: str, formula: Formula | None = None, **details: Any) -> Op:
    plain = PLAIN[name]
    assert plain.elementwise
    is_binary = len(domains := plain.elementwise.domains) == 2
    names = NAMES.get(name, name).split()

    def accuracy(case: Case) -> Accuracy:
        operands = tuple(x for x in case.operands if not isinstance(x, Index))
        found: Accuracy = plain.accuracy_on(replace(case, operands=operands, options={}))
        return found

    def is_of_one_kind(case: Case) -> bool:
        return len({kind(x.dtype) for x in case.operands[::2]}) == 1

    return masked(
        names[0],
        operands_in(domains),
        two if is_binary else one,
        where_unmasked(formula or definition(name)),
        *(f"ma.{each}({'x, y' if is_binary else 'x'})" for each in names),
        accuracy=accuracy,
        dtypes=plain.dtypes,
        scalars=("c",),
        requires=is_of_one_kind,
        **details,
    )


def definition(name: str) -> Any:
    return PLAIN[name].formula


def with_options(formula: Formula) -> Formula:
    """As `where_unmasked`, for a function of one number that has options."""
    return wraps(formula)(lambda x, **options: formula(x, **options) if x.stored else MASKED)


@drawing
def with_bounds(d: Drawing) -> Drawn:
    array = d.array(d.shape())
    bounds = [with_ties(d, d.broadcastable(array.shape), array.values) for _ in range(2)]
    return [*with_mask(d, array), *bounds], {}


def within_bounds(a: Array, low: Plain, high: Plain) -> Gathered:
    return broadcast(a, np.broadcast_to(low, a.shape), np.broadcast_to(high, a.shape))


@drawing
def choices_and_condition(d: Drawing) -> Drawn:
    shape = d.shape()
    arrays = [x for _ in range(2) for x in masked_array(d, d.broadcastable(shape))]
    condition = d.rng().random(d.broadcastable(shape)) < 0.5
    return [*arrays, Index(np.asarray(condition)), mask(d, np.shape(condition))], {}


def chosen(a: Array, b: Array, condition: Indices, hidden: Indices) -> Gathered:
    need(hidden.shape == condition.shape and hidden.dtype == bool, "the mask does not fit")
    return broadcast(np.where(hidden, NOTHING, np.where(condition, a, b)))


ONE_NUMBER = operands_in([anywhere])

OPS = [
    *map(version_of, EVERYWHERE.split()),
    *(version_of(x, in_its_domain(definition(x))) for x in WITH_A_DOMAIN.split()),
    *(version_of(x, in_its_domain(definition(x), divides=True)) for x in DIVISIONS.split()),
    masked("fabs", ONE_NUMBER, one, where_unmasked(abs), "ma.fabs(x)", dtypes=REALS),
    masked(
        "round",
        ONE_NUMBER,
        one,
        with_options(definition("round")),
        "ma.round(x, decimals=decimals, out=buffer)",
        "ma.around(x, decimals=decimals)",
        accuracy=lambda case: Accuracy.FUNCTION if "decimals" in case.options else Accuracy.EXACT,
        dtypes=FLOATS,
        choices={"decimals": (2, 1, -1)},
    ),
    masked(
        "clip",
        with_bounds,
        within_bounds,
        where_unmasked(definition("clamp")),
        "ma.clip(x, min=c, max=d) if by_keyword else ma.clip(x, c, d)",
        dtypes=REALS,
        choices={"by_keyword": (True,)},
    ),
    masked(
        "where",
        choices_and_condition,
        chosen,
        lambda x: x,
        "ma.where(ma.array(e, mask=f), x, y)",
    ),
]
