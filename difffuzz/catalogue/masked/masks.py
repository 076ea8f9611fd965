"""Making masks: by a test of each number, by a condition, or from other masks."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import MASKED, Plain, fact, is_masked, masked
from difffuzz.catalogue.masked.drawing import mask, masked_array, one_array, with_mask, with_ties
from difffuzz.catalogue.masked.elementwise import definition, one
from difffuzz.catalogue.masked.moves import ANY_ARRAY, move
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Dense
from difffuzz.model.dtypes import DTYPES, FLOATS, REALS, Array, is_inexact
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, broadcast, need
from difffuzz.ops.op import Op

COPY = {"copy": (False,)}
SHRINK = {"shrink": (False,)}
TOLERANCES = {"rtol": (0.25, 0.0, 0.001), "atol": (2.0, 0.0, 0.125)}
# Without a copy, the call may write to its operand.
OPERAND = "x.copy() if copy is False else x"
MATRIX = one_array([2], least=2)


def with_thresholds(count: int) -> Arguments:
    """Mostly some of the array's own numbers, and some of the others lie close to the first."""

    def draw(d: Drawing) -> Drawn:
        shape, rng = d.shape(least=1), d.rng()
        values = d.array(shape).values
        own = (Dense(np.array(rng.choice(values.ravel()))) for _ in range(count))
        thresholds = [d.array(()) if d.sometimes() else x for x in own]
        if is_inexact(d.dtype) and d.flip():
            with np.errstate(all="ignore"):
                near = d.holding(thresholds[0].values * (1 + np.array([0, 5e-6, -5e-5, 0.1])))
            values = with_ties(d, shape, near.values).values
        return [*with_mask(d, Dense(values)), *thresholds], {}

    return drawing(draw)


def beside_one(a: Array, value: Plain) -> Gathered:
    need(value.ndim == 0, "it is compared with one number")
    return broadcast(a, value)


def beside_two(a: Array, first: Plain, second: Plain) -> Gathered:
    need(first.ndim == second.ndim == 0, "an end is not one number")
    return broadcast(a, first, second)


def comparing(name: str, test: Callable[[Any, Any], Any], dtypes: tuple[str, ...] = REALS) -> Op:
    shrinks = name == "object"
    return masked(
        f"masked_{name}",
        with_thresholds(1),
        beside_one,
        lambda x, value: MASKED if test(x.plain, value.plain) else x,
        f"ma.masked_{name}({OPERAND}, c, copy=copy, {'shrink=shrink' * shrinks})",
        dtypes=dtypes,
        choices=COPY | SHRINK if shrinks else COPY,
    )


def by_interval(name: str, test: Callable[[Any, Any, Any], Any]) -> Op:
    def formula(x: Number, *ends: Number) -> Number:
        if any(end.is_nan for end in ends):
            raise Unspecified("an interval that ends at NaN")
        return MASKED if test(x.plain, *sorted(end.plain for end in ends)) else x

    call = f"ma.masked_{name}({OPERAND}, c, d, copy=copy)"
    details: dict[str, Any] = {"dtypes": REALS, "choices": COPY}
    return masked(f"masked_{name}", with_thresholds(2), beside_two, formula, call, **details)


def unless_close(x: Number, value: Number, *, rtol: float = 1e-5, atol: float = 1e-8) -> Number:
    if not x.stored:
        return MASKED
    if is_inexact(x.dtype):
        return MASKED if definition("isclose")(x, value, rtol=rtol, atol=atol) else x
    return MASKED if x.plain == value.plain else x


@drawing
def with_second_mask(d: Drawing) -> Drawn:
    shape = d.shape()
    return [*masked_array(d, shape), mask(d, shape)], {}


@drawing
def with_invalid_numbers(d: Drawing) -> Drawn:
    shape = d.shape(least=1)
    invalid = d.holding([np.nan, np.inf, -np.inf, 0]).values
    array = with_ties(d, shape, invalid) if d.integer(0, 2) else d.array(shape)
    return with_mask(d, array), {}


def masked_where(a: Array, condition: Indices) -> Array:
    need(condition.shape == a.shape and condition.dtype == bool, "the condition does not fit")
    return np.where(condition, NOTHING, a)


def either_mask(a: Array, other: Indices) -> Array:
    return is_masked(masked_where(a, other))


def both_masks(a: Array, other: Indices) -> Array:
    need(other.shape == a.shape and other.dtype == bool, "the masks differ in shape")
    return np.append(is_masked(a), other)


def unless_invalid(x: Number) -> Number:
    return x if x.is_finite else MASKED


def with_lines_masked(a: Array, *, axis: int | None = None) -> Array:
    """Axis 0 stands for rows."""
    need(a.ndim == 2 and axis in (None, 0, 1, -1), "it takes a matrix")
    rows, columns = (is_masked(a).any(i, keepdims=True) for i in (1, 0))
    return np.where(rows | columns if axis is None else columns if axis else rows, NOTHING, a)


def after_assignment(a: Array, assigned: Indices) -> Gathered:
    need(assigned.shape == a.shape and assigned.dtype == bool, "the condition does not fit")
    return Gathered(a.shape, [a], lambda at: (bool(assigned[at]),))


def assigning(name: str, before: str, formula: Callable[[bool, Number], Any]) -> Op:
    """Assigning a 1 to a masked element unmasks it, unless the mask is hard."""
    call = f"r = ma.{name}(ma.array(x, copy=True, hard_mask={before})); r[c] = 1"
    return masked(name, with_second_mask, after_assignment, formula, call)


def rank_of_mask(a: Array, *, shrink: bool = True) -> int:
    return 0 if shrink and not is_masked(a).any() else a.ndim


def shown_as_mask(call: str) -> str:
    """A mask that hides nothing may be the one number `nomask`."""
    return f"numpy.broadcast_to({call}, shapes[0])"


@drawing
def with_zeros(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    return with_mask(d, with_ties(d, shape, d.holding([0]).values)), {}


OPS = [
    comparing("equal", operator.eq, DTYPES),
    comparing("object", operator.eq, DTYPES),
    comparing("not_equal", operator.ne, DTYPES),
    comparing("less", operator.lt),
    comparing("less_equal", operator.le),
    comparing("greater", operator.gt),
    comparing("greater_equal", operator.ge),
    by_interval("inside", lambda x, low, high: low <= x <= high),
    by_interval("outside", lambda x, low, high: x < low or x > high),
    masked(
        "masked_values",
        with_thresholds(1),
        beside_one,
        unless_close,
        f"ma.masked_values({OPERAND}, c, rtol=rtol, atol=atol, copy=copy, shrink=shrink)",
        dtypes=REALS,
        choices={**COPY, **SHRINK, **TOLERANCES},
    ),
    move(
        "masked_where",
        with_second_mask,
        masked_where,
        f"ma.masked_where(c, {OPERAND}, copy=copy)",
        choices=COPY,
    ),
    masked(
        "masked_invalid",
        with_invalid_numbers,
        one,
        unless_invalid,
        f"ma.masked_invalid({OPERAND}, copy=copy)",
        "ma.fix_invalid(a.copy() if copy is False else a, mask=b.copy(), copy=copy)",
        dtypes=FLOATS,
        choices=COPY,
    ),
    masked(
        "fix_invalid",
        with_invalid_numbers,
        one,
        lambda x, *, fill_value: x if x.is_finite else fill_value,
        "numpy.where(b, 0, ma.fix_invalid(x, fill_value=fill_value).data)",
        gives_mask=False,
        dtypes=FLOATS,
        choices={"fill_value": (2, 0, -7)},
    ),
    move(
        "mask_rowcols",
        MATRIX,
        with_lines_masked,
        "ma.mask_rowcols(x.copy(), axis=axis)",
        choices={"axis": (0, 1, -1)},
    ),
    move("mask_rows", MATRIX, lambda a: with_lines_masked(a, axis=0), "ma.mask_rows(x.copy())"),
    move("mask_cols", MATRIX, lambda a: with_lines_masked(a, axis=1), "ma.mask_cols(x.copy())"),
    assigning("harden_mask", "False", lambda is_set, x: 1 if is_set and x.stored else x),
    assigning("soften_mask", "True", lambda is_set, x: 1 if is_set else x),
    fact(
        "getmask",
        ANY_ARRAY,
        is_masked,
        "ma.getmaskarray(x)",
        shown_as_mask("ma.getmask(x)"),
    ),
    fact(
        "shrunk_mask",
        one_array(WITH_AXES, 9),
        rank_of_mask,
        "numpy.array(ma.make_mask(b, shrink=shrink).ndim)",
        "numpy.array(ma.mask_or(b, b.copy(), shrink=shrink).ndim)",
        choices=SHRINK,
    ),
    fact("is_masked", ANY_ARRAY, lambda a: is_masked(a).any(), "ma.is_masked(x)"),
    masked(
        "make_mask",
        with_zeros,
        one,
        lambda x: not x.stored or bool(x.plain),
        shown_as_mask("ma.make_mask(x.filled(1), copy=copy, shrink=shrink)"),
        gives_mask=False,
        choices={"copy": (True,), **SHRINK},
    ),
    fact(
        "mask_or",
        with_second_mask,
        either_mask,
        shown_as_mask("ma.mask_or(x.mask, c, copy=copy, shrink=shrink)"),
        choices={"copy": (True,), **SHRINK},
    ),
    fact(
        "flatten_mask",
        with_second_mask,
        both_masks,
        "ma.flatten_mask([b, c])",
    ),
]
