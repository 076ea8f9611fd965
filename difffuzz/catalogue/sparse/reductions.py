"""Means, extremes and counts along the axes of a sparse array."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.extremes import extreme, first_extreme
from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.methods import (
    FORMATS,
    MOSTLY_MATRICES,
    OR_MATRIX,
    SELF,
    SPMATRIX,
    WIDENED,
    WITH_INDEX_ARRAYS,
    as_matrix,
    call,
    chosen,
    converts_soundly,
    draw_array,
    draw_sides,
    has_no_duplicates,
    is_matrix,
    scipy_op,
)
from difffuzz.exact.number import NAN, Unspecified
from difffuzz.exact.terms import count, stored, total
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import ORDERED, Array, Shape, kind
from difffuzz.ops import gathers
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype

EXTREMES, PLACES = ("max", "min", "nanmax", "nanmin"), ("argmax", "argmin")
EXPLICIT = {"explicit": (True,)}


def along_axes(formats: tuple[str, ...], *, several: bool = True, nans: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        a = draw_array(d, draw_sides(d, MOSTLY_MATRICES), formats)
        if nans and kind(d.dtype) == "float" and d.flip():
            a = a.with_values(np.where(d.rng().random(a.values.shape) < 0.3, np.nan, a.values))
        if d.pick(False, False, False, True):
            return [a], {}
        return [a], {"axis": d.axes(a.shape) if several and d.sometimes() else d.axis(a.shape)}

    return drawing(draw)


def reduction(a: Array, *, axis: int | Shape | None = None, matrix: bool = False) -> Gathered:
    """A matrix stays one, unless a single number is left."""
    need(a.size, "it has no elements")
    keeps_axes = matrix and a.ndim == 2 and axis is not None and np.size(axis) == 1
    return gathers.reduction(a, axis=axis, keepdims=keeps_axes)


def sum_or_mean(numbers: Array, *, function: str) -> Any:
    return total(numbers / numbers.size if function == "mean" else numbers)


def accumulated(name: str) -> Api:
    text = f"{SELF}.{name}(axis=axis, dtype=dtype"
    into = f"buffer = ns.full_like({text}), 77)\n {text}, out=buffer)\n buffer"
    return chosen(name, f"if into:\n {into}\nelse:\n {text})")


def largest_or_least(numbers: Array, *, function: str, explicit: bool = False) -> Any:
    candidates = list(stored(numbers) if explicit else numbers)
    if not candidates:
        return 0
    if function.startswith("nan"):
        candidates = [x for x in candidates if not x.is_nan] or [NAN]
    if all(x.is_nan for x in candidates):
        return NAN
    return extreme(max if function.endswith("max") else min, candidates)


def place_of_extreme(numbers: Array, *, function: str, explicit: bool = False) -> int:
    places = [i for i, x in enumerate(numbers) if x.stored or not explicit]
    if any(x.is_nan for x in numbers):
        raise Unspecified("SciPy does not say where a NaN ranks")
    if not places:
        return 0
    return int(places[first_extreme(max if function == "argmax" else min, numbers[places])])


def has_extremes(case: Case) -> bool:
    return is_sparse(0, *WITH_INDEX_ARRAYS)(case)


def counted(numbers: Array, *, explicit: bool = False) -> int:
    return count(numbers, lambda x: x.stored if explicit else not x.is_zero)


def counts_stored(case: Case) -> bool:
    """A diagonal is stored whole, and each duplicate counts."""
    is_plain = has_no_duplicates(case) and not is_sparse(0, "dia")(case)
    return "explicit" in case.options and is_plain


def drops_each_zero(case: Case) -> bool:
    return is_sparse(0, "coo", "csr", "csc")(case) and has_no_duplicates(case)


OPS = [
    scipy_op(
        "sum_or_mean",
        along_axes(FORMATS),
        reduction,
        *map(accumulated, ("sum", "mean")),
        formula=sum_or_mean,
        accuracy=Accuracy.PRODUCTS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        requires=lambda case: is_sparse(0)(case) and converts_soundly(case),
        choices={"function": ("sum", "mean"), "into": (True,), **WIDENED, **OR_MATRIX},
    ),
    scipy_op(
        "extreme",
        along_axes(WITH_INDEX_ARRAYS, nans=True),
        reduction,
        *(chosen(x, f"{SELF}.{x}(axis=axis, explicit=explicit)") for x in EXTREMES),
        formula=largest_or_least,
        dtypes=ORDERED,
        requires=has_extremes,
        choices={"function": EXTREMES, **EXPLICIT, **OR_MATRIX},
    ),
    scipy_op(
        "argextreme",
        along_axes(WITH_INDEX_ARRAYS, several=False),
        reduction,
        *(chosen(x, f"{SELF}.{x}(axis=axis, explicit=explicit)") for x in PLACES),
        formula=place_of_extreme,
        dtypes=ORDERED,
        result_dtype=ResultDtype.WHOLE,
        requires=lambda case: has_extremes(case) and np.ndim(case.options.get("axis", 0)) == 0,
        choices={"function": PLACES, **EXPLICIT, **OR_MATRIX},
    ),
    scipy_op(
        "count",
        along_axes(FORMATS, several=False),
        lambda a, *, axis=None: gathers.reduction(a, axis=axis),
        call("count_nonzero", "a.count_nonzero(axis=axis)"),
        call(
            "eliminate_zeros",
            "tidied = a.copy(); tidied.eliminate_zeros(); tidied.nnz",
            takes=drops_each_zero,
        ),
        call("nnz", "a.nnz", "explicit", takes=counts_stored),
        call(
            f"{SPMATRIX}.getnnz",
            f"{as_matrix('a')}.getnnz(axis=axis)",
            "explicit",
            takes=lambda case: counts_stored(case) and is_matrix(case),
        ),
        formula=counted,
        result_dtype=ResultDtype.WHOLE,
        choices=EXPLICIT,
    ),
]
