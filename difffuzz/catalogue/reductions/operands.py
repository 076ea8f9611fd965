"""Operands with what random numbers seldom have: NaNs, zeros, ties, and numbers in common."""

from collections.abc import Callable, Sequence

import numpy as np

from difffuzz.catalogue.reductions.declare import MAX_PAST_HALF, given
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import ANY_RANK, MAX_LONG, Drawing, drawing
from difffuzz.generate.values import draw_values
from difffuzz.model.case import SCALAR_DTYPES, Case, Dense, Scalar
from difffuzz.model.dtypes import (
    HALVES,
    Array,
    Shape,
    cast,
    float_format,
    is_inexact,
    kind,
    repeated,
)

Fill = Callable[[Drawing, Shape], Dense]
ChooseAxes = Callable[[Drawing, Shape], int | Shape | None]


def one_array(
    fill: Fill, axes: ChooseAxes, ranks: Sequence[int] = ANY_RANK, most: int = MAX_LONG
) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = d.shape(ranks, most)
        return [fill(d, shape)], given(axis=axes(d, shape))

    return drawing(draw)


def one_in_four(d: Drawing) -> bool:
    return d.pick(False, False, False, True)


def sprinkled(d: Drawing, operand: Dense, number: float, share: float) -> Dense:
    """A long array still repeats itself."""
    unit = operand.values.ravel()[: max(len(operand.repeating_unit), 8)].copy()
    unit[d.rng().random(len(unit)) < share] = number
    return operand.with_values(repeated(unit, operand.shape))


def fill_for(name: str) -> Fill:
    """A function that skips NaN is named for it."""
    return with_nans if name.startswith("nan") else Drawing.array


def with_nans(d: Drawing, shape: Shape) -> Dense:
    operand = d.array(shape)
    return sprinkled(d, operand, np.nan, 0.3) if kind(d.dtype) == "float" and d.flip() else operand


def with_zeros(d: Drawing, shape: Shape) -> Dense:
    return sprinkled(d, d.array(shape), 0, d.pick(0.4, 0.1, 0.8, 0))


def summands(d: Drawing, fill: Fill, most: int, least: int = 0) -> Dense:
    """In a half type, often more than it can count, and so small that it still holds their sum."""
    if d.dtype not in HALVES or most < MAX_PAST_HALF or d.scope.is_small or not one_in_four(d):
        return fill(d, d.shape(most=most, least=least))
    operand = fill(d, (d.pick(MAX_PAST_HALF, 2**16 + 1, 2**13 + 1),))
    with np.errstate(all="ignore"):
        return d.holding(cast(operand.values, "float64") / 2**8)


def with_ties(d: Drawing, shape: Shape, axis: int | None = None) -> Dense:
    """Mostly, some numbers come several times; or with an axis, whole slices do."""
    values = d.array(shape).values
    if values.size and not one_in_four(d):
        side = values.size if axis is None else shape[axis]
        places = d.rng().integers(0, side // 2 + 1, side)
        values = np.take(values, places, axis).reshape(shape)
    return Dense(values)


def nans_replaced(operand: Dense) -> Dense:
    values = operand.values.copy()
    values[values != values] = 1
    return operand.with_values(values)


def without_repeats(d: Drawing, operand: Dense) -> Dense:
    """A vector of its distinct numbers, shuffled."""
    numbers = list(dict.fromkeys(nans_replaced(operand).values.ravel().tolist()))
    return Dense(d.rng().permutation(np.array(numbers, operand.values.dtype)))


def dtype_beside(d: Drawing) -> str:
    """Mostly the case's. Or another of its kind, so that signed integers meet unsigned ones."""
    kin = [each for each in d.scope.dtypes if kind(each) == kind(d.dtype)]
    return d.pick(*kin) if d.integer(1, 2 if kind(d.dtype) == "integer" else 6) == 2 else d.dtype


def with_hits(d: Drawing, shape: Shape, among: Dense, dtype: str = "") -> Dense:
    """About half of its numbers are the other operand's, converted."""
    dtype = dtype or (dtype_beside(d) if shape and among.shape else d.dtype)
    values, rng = draw_values(d.draw, shape, dtype), d.rng()
    if among.size:
        hits = cast(rng.choice(among.values.ravel(), shape), dtype)
        values = np.where(rng.random(shape) < 0.5, hits, values)
    return Dense(values)


def perhaps_python(d: Drawing, operand: Dense) -> Dense:
    """Mostly a Python number, in place of an array with no axes."""
    if operand.shape or one_in_four(d):
        return operand
    return Scalar(cast(operand.values, SCALAR_DTYPES[kind(operand.dtype)]))


def holds(dtype: str, number: complex) -> bool:
    return bool(cast(number, dtype).item() == number or (number != number and is_inexact(dtype)))


def are_comparable(case: Case) -> bool:
    """No library's rules of promotion round them, save for uint64 beside a signed dtype.

    Beside an array, torch takes a Python number, or an array with no axes, in that array's dtype.
    """
    numbers = [x for x in case.operands if isinstance(x, Scalar)]
    is_mixed = len({x.dtype for x in case.arrays}) > 1
    return (
        bool(case.arrays)
        and len({kind(x.dtype) for x in (*case.arrays, *numbers)}) == 1
        and (not is_mixed or all(x.shape for x in case.arrays))
        and all(holds(case.dtype, x.values.item()) for x in numbers)
    )


def is_comparable_in_one_dtype(case: Case) -> bool:
    return len({x.dtype for x in case.arrays}) == 1 and are_comparable(case)


def has_common_integer(case: Case) -> bool:
    """JAX documents that it takes uint64 and a signed dtype to a float, even to compare them."""
    dtypes = {x.dtype for x in case.arrays}
    return "uint64" not in dtypes or not any(each.startswith("int") for each in dtypes)


def has_nan(case: Case) -> bool:
    return any((x.values != x.values).any() for x in case.operands)


def has_no_subnormals(case: Case) -> bool:
    """JAX takes them for zeros, which could change a result's shape."""

    def has_some(values: Array, dtype: str) -> bool:
        sizes = np.abs(cast(values, "complex128").view(np.float64))
        return bool(((sizes > 0) & (sizes < float_format(dtype).tiny)).any())

    return not any(has_some(x.repeating_unit, x.dtype) for x in case.arrays if is_inexact(x.dtype))
