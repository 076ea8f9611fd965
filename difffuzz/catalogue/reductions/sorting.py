"""Sorting, selecting by rank, and searching in what is sorted."""

from typing import Any

import numpy as np

from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.order import order, place_of, ranked
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, WITH_AXES, Drawing, arrays, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import REALS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need, spread
from difffuzz.ops.op import Accuracy, ResultDtype, family

sorting = family(
    "sorting",
    arguments=arrays(ranks=WITH_AXES, most=MAX_LONG, axis=Drawing.axis),
    accuracy=Accuracy.EXACT,
    dtypes=REALS,
)


@drawing
def with_rank(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG, least=1)
    axis = d.axis(shape)
    return [d.array(shape)], {"axis": axis, "k": d.integer(1, shape[axis])}


def each_rank(a: Array, *, axis: int) -> Gathered:
    return first_ranks(a, axis=axis, k=a.shape[axis])


def first_ranks(a: Array, *, axis: int, k: int) -> Gathered:
    need(k <= a.shape[axis], "there are not so many")
    shape, piece = gathers.fibres(a, axis, k)
    return Gathered(shape, [piece], lambda at: (at[axis],))


def one_rank(a: Array, *, axis: int, k: int) -> Gathered:
    need(1 <= k <= a.shape[axis], "there is no such rank")
    return gathers.reduction(a, axis=axis)


def at_rank(rank: int, fibre: Array, *, descending: bool = False) -> Number:
    return ranked(fibre, rank, descending=descending)[0]


def argsort(rank: int, fibre: Array, *, stable: bool, descending: bool = False) -> Any:
    place = order(fibre, descending=descending)[rank]
    return place if stable else place_of(fibre[place], fibre)


def top(rank: int, fibre: Array, *, largest: bool = True) -> Number:
    return at_rank(rank, fibre, descending=largest)


def top_place(rank: int, fibre: Array, *, largest: bool = True) -> Number:
    return place_of(top(rank, fibre, largest=largest), fibre)


def top_k(item: int) -> list[str]:
    torch, lax = "torch.topk(a, k, axis, largest=largest)", "jax.lax.top_k(a, k, axis=axis)"
    return [f"{torch}[{item}]", f"{lax}[{item}]"]


@drawing
def sorted_and_sought(d: Drawing) -> Drawn:
    numbers = d.array(d.shape([1])).values
    table = d.holding(sorted(x for x in numbers.tolist() if x == x))
    sought = d.array(d.shape(most=65)).values
    if table.size:  # hits are what tell the two sides apart
        hits = d.rng().choice(table.values, sought.shape)
        sought = np.where(d.rng().random(sought.shape) < 0.5, hits, sought)
    return [table, d.holding(sought)], {}


def is_sorted(case: Case) -> bool:
    numbers = case.operands[0].values.tolist()
    return all(x == x for x in numbers) and numbers == sorted(numbers)


def in_table(a: Array, b: Array) -> Gathered:
    need(a.ndim == 1, "the table is not a vector")
    return Gathered(b.shape, [spread(b.shape, a, 1, b.ndim), b])


def searchsorted(table: Array, x: Number, *, side: str = "left") -> int:
    if x.is_nan:
        raise Unspecified("NaN has no place among numbers")
    return sum(y.plain < x.plain or (side == "right" and y.plain == x.plain) for y in table)


SEARCH: dict[str, Any] = {
    "arguments": sorted_and_sought,
    "gather": in_table,
    "choices": {"side": ("left", "right")},
    "result_dtype": ResultDtype.WHOLE,
    "requires": is_sorted,
    "is_structured": True,
}
TOP: dict[str, Any] = {
    "arguments": with_rank,
    "gather": first_ranks,
    "choices": {"largest": (False,)},
}

OPS = [
    sorting(
        "sort",
        at_rank,
        "torch.sort(a, axis, descending=descending)[0]",
        "jax.numpy.sort(a, axis, descending=descending)",
        "jax.lax.sort(a, axis)",
        "numpy.sort(a, axis)",
        gather=each_rank,
        choices={"descending": (True,)},
    ),
    sorting(
        "argsort",
        argsort,
        "torch.argsort(a, dim=axis, descending=descending, stable=stable)",
        "jax.numpy.argsort(a, axis, descending=descending, stable=stable)",
        "numpy.argsort(a, axis, stable=stable)",
        gather=each_rank,
        choices={"stable": (True, False), "descending": (True,)},
        result_dtype=ResultDtype.WHOLE,
    ),
    sorting("topk", top, *top_k(0), **TOP),
    sorting("topk_indices", top_place, *top_k(1), result_dtype=ResultDtype.WHOLE, **TOP),
    sorting(
        "kthvalue",
        lambda fibre, *, k: at_rank(k - 1, fibre),
        "torch.kthvalue(a, k, axis)[0]",
        "ns.take(xp.partition(a, k - 1, axis), k - 1, axis)",
        arguments=with_rank,
        gather=one_rank,
    ),
    sorting(
        "searchsorted",
        searchsorted,
        "torch.searchsorted(a, b, side=side)",
        "xp.searchsorted(a, b, side=side)",
        **SEARCH,
    ),
    sorting(
        "bucketize",
        searchsorted,
        'torch.bucketize(b, a, right=side == "right")',
        # Bins that are all equal would count as descending too.
        spelled(
            'xp.digitize(b, a, right=side == "left")',
            takes=lambda case: len(set(case.operands[0].values.tolist())) > 1,
        ),
        **SEARCH,
    ),
]
