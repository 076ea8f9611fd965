"""The methods of binary ufuncs: `reduce`, `accumulate`, `reduceat`, `outer` and `at`.

Each folds some numbers from the left, so one function of a row of numbers defines all five.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.reductions.declare import (
    ANY_DTYPE,
    KEEPDIMS,
    converts_soundly,
    has_one_axis,
    without_nan,
)
from difffuzz.catalogue.reductions.extremes import Choose, extreme
from difffuzz.catalogue.reductions.operands import (
    Fill,
    is_comparable_in_one_dtype,
    one_array,
    one_in_four,
    perhaps_python,
    with_nans,
    with_zeros,
)
from difffuzz.catalogue.reductions.scans import of_stored, prefixes
from difffuzz.catalogue.reductions.segments import between
from difffuzz.catalogue.reductions.selection import (
    WHERE_AND_INITIAL,
    Fold,
    from_initial,
    has_sound_options,
    selecting,
    where_any_left,
    where_true,
)
from difffuzz.exact.number import NAN, Number
from difffuzz.exact.terms import logsumexp, product, running_total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, perhaps_axes, perhaps_axis
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import DTYPES, FLOATS, INTEGERS, NUMBERS, ORDERED, Array
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, need
from difffuzz.ops.op import Accuracy, Op, ResultDtype

MOST = 129  # elements of an operand; `sum`, `cumsum` and their kin try the same kernels on more
AXIS = "omitted if axis == 0 else axis"  # so that the default is tried too


@dataclass(frozen=True)
class Ufunc:
    name: str
    fold: Fold
    dtypes: tuple[str, ...]
    accuracy: Accuracy = Accuracy.EXACT
    result_dtype: ResultDtype = ResultDtype.COMMON
    has_identity: bool = True
    is_reorderable: bool = True  # so that it can reduce several axes at once
    is_in_jax: bool = True
    fill: Fill = Drawing.array

    @property
    def dtype_choices(self) -> dict[str, Any]:
        return ANY_DTYPE if self.result_dtype is ResultDtype.COMMON_IF_INEXACT else {}

    def op(self, method: str, formula: Any, in_jax: Any, in_numpy: Any, **details: Any) -> Op:
        shared = {name: getattr(self, name) for name in ("dtypes", "accuracy", "result_dtype")}
        spellings = [in_jax, in_numpy] if self.is_in_jax else [in_numpy]
        name, family = (
            f"ufunc_{self.name}_{method}",
            "scan" if method == "accumulate" else "reduction",
        )
        return Op(name, family, formula=formula, spellings=spellings, **shared | details)

    def calls(self, method: str, arguments: str) -> list[str]:
        return [f"{module}.{self.name}.{method}({arguments})" for module in ("jax.numpy", "numpy")]


def ufunc_reduce(ufunc: Ufunc) -> Op:
    def is_sound(case: Case) -> bool:
        has_order = has_one_axis(case) or len(case.operands[0].shape) <= 1
        return has_sound_options(case) and (ufunc.is_reorderable or has_order)

    dtype = "dtype=dtype, " * bool(ufunc.dtype_choices)
    return ufunc.op(
        "reduce",
        from_initial(ufunc.fold),
        *ufunc.calls("reduce", f"a, {AXIS}, keepdims=keepdims, {dtype}{WHERE_AND_INITIAL}"),
        arguments=selecting(
            has_initial=True,
            has_identity=ufunc.has_identity,
            most=MOST,
            axes=perhaps_axes if ufunc.is_reorderable else perhaps_axis,
            fill=ufunc.fill,
        ),
        gather=where_true if ufunc.has_identity else where_any_left,
        choices=KEEPDIMS | ufunc.dtype_choices,
        requires=is_sound,
    )


def in_one_dtype(ufunc: Ufunc) -> dict[str, Any]:
    """For a method that feeds results back in. No docs say in which dtype a truth is kept."""
    return {"dtypes": ("bool",)} if ufunc.result_dtype is ResultDtype.BOOL else {}


def ufunc_accumulate(ufunc: Ufunc) -> Op:
    return ufunc.op(
        "accumulate",
        of_stored(ufunc.fold),
        *ufunc.calls("accumulate", f"a, {AXIS}, " + "dtype=dtype" * bool(ufunc.dtype_choices)),
        arguments=one_array(ufunc.fill, Drawing.axis, WITH_AXES, MOST),
        gather=prefixes,
        choices=ufunc.dtype_choices,
        requires=converts_soundly,
        **in_one_dtype(ufunc),
    )


def with_starts(fill: Fill, d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MOST, least=2)
    axis = d.axis(shape)
    starts = d.index((d.side(),), shape[axis]).values
    return [fill(d, shape), Index(starts if one_in_four(d) else np.unique(starts))], {"axis": axis}


def from_each_start(a: Array, b: Indices, *, axis: int) -> Gathered:
    """To the next start; or if that is no later, one number."""
    need(b.ndim == 1 and b.size and 0 <= b.min() <= b.max() < a.shape[axis], "no such starts")
    return between(a, axis, b, np.maximum(np.append(b[1:], [a.shape[axis]]), b + 1))


def has_rising_starts(case: Case) -> bool:
    return bool((np.diff(case.operands[1].values) > 0).all())


def ufunc_reduceat(ufunc: Ufunc) -> Op:
    dtype = "dtype=dtype" * bool(ufunc.dtype_choices)
    in_jax, in_numpy = ufunc.calls("reduceat", f"a, b, {AXIS}, {dtype}")
    return ufunc.op(
        "reduceat",
        of_stored(ufunc.fold),
        spelled(in_jax, takes=has_rising_starts),
        in_numpy,
        arguments=drawing(partial(with_starts, ufunc.fill)),
        gather=from_each_start,
        choices=ufunc.dtype_choices,
        requires=converts_soundly,
        **in_one_dtype(ufunc),
    )


def two_arrays(fill: Fill, d: Drawing) -> Drawn:
    return [fill(d, d.shape([1, 1, 2, 0], 33)) for _ in "ab"], {}


def every_pair(a: Array, b: Array) -> Gathered:
    check_size(a.size * b.size)
    pairs = np.stack(np.broadcast_arrays(a.reshape(a.shape + (1,) * b.ndim), b), -1)
    return Gathered(pairs.shape[:-1], [pairs])


def ufunc_outer(ufunc: Ufunc) -> Op:
    return ufunc.op(
        "outer",
        of_stored(ufunc.fold),
        *ufunc.calls("outer", "a, b"),
        arguments=drawing(partial(two_arrays, ufunc.fill)),
        gather=every_pair,
        requires=is_comparable_in_one_dtype,
    )


def with_updates(fill: Fill, d: Drawing) -> Drawn:
    shape = d.shape([1, 1, 2, 3], 33, least=1)
    rows = d.index(d.shape([1, 1, 1, 2], 17), shape[0], -shape[0] if one_in_four(d) else 0)
    updates = fill(d, d.broadcastable((*rows.shape, *shape[1:])))
    return [fill(d, shape), rows, perhaps_python(d, updates)], {}


def each_with_its_updates(a: Array, b: Indices, c: Array) -> Gathered:
    need(((-len(a) <= b) & (b < len(a))).all(), "an index is out of range")
    check_size(a.size * b.size)
    updates = np.broadcast_to(c, b.shape + a.shape[1:]).reshape(b.size, *a.shape[1:])
    rows = np.arange(len(a)).reshape(-1, *(1,) * a.ndim)
    own = np.where(b.ravel() % len(a) == rows, np.moveaxis(updates, 0, -1), NOTHING)
    return Gathered(a.shape, [np.concatenate([a[..., None], own], -1)])


def ufunc_at(ufunc: Ufunc) -> Op:
    return ufunc.op(
        "at",
        of_stored(ufunc.fold),
        f"jax.numpy.{ufunc.name}.at(a, b, c, inplace=False)",
        f"updated = a.copy(); numpy.{ufunc.name}.at(updated, b, c); updated",
        arguments=drawing(partial(with_updates, ufunc.fill)),
        gather=each_with_its_updates,
        result_dtype=ResultDtype.FIRST,
        requires=is_comparable_in_one_dtype,
        scalars=("c",),
        **in_one_dtype(ufunc),
    )


def arithmetic(name: str, fold: Fold, dtypes: tuple[str, ...] = DTYPES, **details: Any) -> Ufunc:
    return Ufunc(name, fold, dtypes, Accuracy.STEPS, ResultDtype.COMMON_IF_INEXACT, **details)


def logical(name: str, fold: Callable[[list[bool]], Any]) -> Ufunc:
    def of_truths(numbers: Array) -> Any:
        return fold([bool(x.plain) for x in numbers])

    return Ufunc(name, of_truths, ORDERED, result_dtype=ResultDtype.BOOL, fill=with_zeros)


def bitwise(name: str, operation: Callable[[int, int], int], identity: int) -> Ufunc:
    def fold(numbers: Array) -> int:
        return reduce(operation, (x.plain for x in numbers), identity)

    return Ufunc(name, fold, (*INTEGERS, "bool"))


def choice(name: str, choose: Choose, *, skips_nan: bool = False) -> Ufunc:
    def fold(numbers: Array) -> Any:
        return extreme(choose, (list(without_nan(numbers)) or [NAN]) if skips_nan else numbers)

    fill = with_nans if skips_nan else Drawing.array
    return Ufunc(name, fold, ORDERED, has_identity=False, is_in_jax=not skips_nan, fill=fill)


def log_of_sum(name: str, log_of_base: Callable[[], Any]) -> Ufunc:
    """Pair by pair, as each step rounds a number of the result's size."""

    def fold(numbers: Array) -> Any:
        scale = Number.of(log_of_base())
        logs = [x * scale for x in numbers] or [Number.of(-math.inf)]
        return reduce(lambda x, y: logsumexp(np.array([x, y])), logs) / scale

    return Ufunc(name, fold, FLOATS, Accuracy.STEPS)


def first_less_the_rest(numbers: Array) -> Any:
    return running_total(np.append(numbers[:1], -numbers[1:]))


UFUNCS = [
    arithmetic("add", running_total),
    arithmetic("multiply", product),
    arithmetic("subtract", first_less_the_rest, NUMBERS, has_identity=False, is_reorderable=False),
    choice("maximum", max),
    choice("minimum", min),
    choice("fmax", max, skips_nan=True),
    choice("fmin", min, skips_nan=True),
    logical("logical_and", all),
    logical("logical_or", any),
    logical("logical_xor", lambda truths: sum(truths) % 2),
    bitwise("bitwise_and", operator.and_, -1),
    bitwise("bitwise_or", operator.or_, 0),
    bitwise("bitwise_xor", operator.xor, 0),
    log_of_sum("logaddexp", lambda: 1),
    log_of_sum("logaddexp2", arb.const_log2),
]
METHODS = (ufunc_reduce, ufunc_accumulate, ufunc_reduceat, ufunc_outer, ufunc_at)

OPS = [method(ufunc) for method in METHODS for ufunc in UFUNCS]
