"""Sums, products and means."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import (
    ANY_DTYPE,
    FLOAT_DTYPE,
    KEEPDIMS,
    MAX_PAST_HALF,
    NUMPY_AXES,
    given,
    has_one_axis_at_most,
    in_numpy,
    in_torch,
    is_of_floats,
    laid_along,
    reduction,
    without_nan,
)
from difffuzz.catalogue.reductions.operands import fill_for, one_in_four, summands
from difffuzz.catalogue.reductions.selection import (
    WHERE,
    WHERE_AND_INITIAL,
    Fold,
    from_initial,
    has_sound_options,
    of_selected,
    selecting,
    where_true,
)
from difffuzz.exact.number import Unspecified
from difffuzz.exact.terms import count, mean, product, total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing, perhaps_axes
from difffuzz.model.case import Case
from difffuzz.model.dtypes import INTEGERS, NUMBERS, Array, Shape
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered
from difffuzz.ops.op import Accuracy, Op, ResultDtype, Spelling

SELECTED: dict[str, Any] = {"gather": where_true, "requires": has_sound_options}


def skipping_nan(name: str, fold: Fold) -> Fold:
    return (lambda numbers: fold(without_nan(numbers))) if name.startswith("nan") else fold


def accumulation(name: str, fold: Fold, *apis: Spelling, **details: Any) -> Op:
    return reduction(
        name,
        from_initial(skipping_nan(name, fold)),
        *apis,
        in_numpy(name, f"dtype=dtype, {WHERE_AND_INITIAL}"),
        arguments=selecting(has_initial=True, fill=fill_for(name)),
        choices=KEEPDIMS | ANY_DTYPE,
        **SELECTED | details,
    )


def plain_mean(name: str, *more: str) -> Op:
    return reduction(
        name,
        of_selected(skipping_nan(name, mean)),
        spelled(in_torch(name, "dtype=dtype"), takes=is_of_floats),
        in_numpy(name, f"dtype=dtype, {WHERE}"),
        *(spelled(call, takes=is_of_floats) for call in more),
        arguments=selecting(fill=fill_for(name)),
        choices=KEEPDIMS | FLOAT_DTYPE,
        **SELECTED,
    )


def unpromoted(name: str, fold: Fold) -> Op:
    return reduction(
        f"{name}_unpromoted",
        lambda numbers: fold(numbers),
        f"jax.numpy.{name}(a, {NUMPY_AXES}, promote_integers=False)",
        dtypes=INTEGERS,
        result_dtype=ResultDtype.COMMON,
    )


def accuracy_of_sum(case: Case) -> Accuracy:
    """The bound of a plain sum knows only the sizes of its inputs, and not which are terms."""
    is_plain = len(case.operands) == 1 and "initial" not in case.options
    return Accuracy.SUMMATION if is_plain else Accuracy.STEPS


@drawing
def weighted(d: Drawing) -> Drawn:
    a = summands(d, Drawing.array, MAX_PAST_HALF, least=1)
    shape, options = a.shape, given(axis=(axis := perhaps_axes(d, a.shape)))
    if d.sometimes():
        return [a], options
    if axis is not None and d.flip():
        shape = tuple(shape[i] for i in np.atleast_1d(axis))
    return [a, d.array(shape, None if one_in_four(d) else np.abs)], options


def with_weights(
    a: Array, b: Array | None = None, *, axis: int | Shape | None = None, keepdims: bool = False
) -> Gathered:
    weights = [] if b is None else [laid_along(b, a.shape, axis)]
    return gathers.reductions(a, *weights, axis=axis, keepdims=keepdims)


def total_weight(numbers: Array, weights: Array | None = None) -> Any:
    return count(numbers) if weights is None else total(weights)


def average(numbers: Array, weights: Array | None = None) -> Any:
    if weights is None:
        return mean(numbers)
    if not abs((whole := total(weights)).value) > 0:
        raise Unspecified("weights that add up to nothing")
    return total(numbers * weights) / whole


WEIGHTED: dict[str, Any] = {
    "arguments": weighted,
    "gather": with_weights,
    "dtypes": NUMBERS,
    "finite_only": True,
}

OPS = [
    accumulation("sum", total, in_torch("sum", "dtype=dtype"), accuracy=accuracy_of_sum),
    accumulation("nansum", total, in_torch("nansum", "dtype=dtype")),
    plain_mean("mean", *(f"{in_torch(name)}[1]" for name in ("std_mean", "var_mean"))),
    plain_mean("nanmean"),
    accumulation(
        "prod", product, spelled(in_torch("prod", "dtype=dtype"), takes=has_one_axis_at_most)
    ),
    accumulation("nanprod", product),
    unpromoted("sum", total),
    unpromoted("prod", product),
    reduction("average", average, in_numpy("average", "weights=b"), **WEIGHTED),
    reduction(
        "average_total_weight",
        total_weight,
        f"{in_numpy('average', 'weights=b, returned=True')}[1]",
        **WEIGHTED,
    ),
]
