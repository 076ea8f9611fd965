"""Sorting, and selecting by rank."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.declare import KEEPDIMS
from difffuzz.catalogue.reductions.operands import one_array, one_in_four, with_nans, with_ties
from difffuzz.exact.number import Number
from difffuzz.exact.order import key, order, place_of, ranked
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MAX_LONG, MAX_SHORT, WITH_AXES, Drawing, drawing
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import NUMBERS, ORDERED, REALS, Array, Shape, kind
from difffuzz.ops import gathers
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Accuracy, ResultDtype, family

KINDS = ("quicksort", "stable", "heapsort", "mergesort")
INDEX_DTYPE = {"dtype": ("int32", "int64")}


def unsorted(d: Drawing, shape: Shape) -> Dense:
    fill: Any = d.pick(Drawing.array, Drawing.array, with_ties, with_nans)
    operand: Dense = fill(d, shape)
    return operand


sorting = family(
    "sorting",
    arguments=one_array(unsorted, Drawing.axis, WITH_AXES),
    accuracy=Accuracy.EXACT,
    dtypes=ORDERED,
)


@drawing
def with_rank(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG, least=1)
    axis = d.axis(shape)
    return [unsorted(d, shape)], {"axis": axis, "k": d.integer(1, shape[axis])}


def each_rank(a: Array, *, axis: int) -> Gathered:
    return first_ranks(a, axis=axis, k=a.shape[axis])


def first_ranks(a: Array, *, axis: int, k: int) -> Gathered:
    need(k <= a.shape[axis], "there are not so many")
    shape, piece = gathers.fibres(a, axis, k)
    return Gathered(shape, [piece], lambda at: (at[axis],))


def one_rank(a: Array, *, axis: int, k: int, keepdims: bool = False) -> Gathered:
    need(1 <= k <= a.shape[axis], "there is no such rank")
    return gathers.reduction(a, axis=axis, keepdims=keepdims)


def at_rank(rank: int, fibre: Array, *, descending: bool = False) -> Number:
    return ranked(fibre, rank, descending=descending)[0]


def ascending(rank: int, fibre: Array) -> Number:
    return at_rank(rank, fibre)


def argsort(rank: int, fibre: Array, *, stable: bool, descending: bool = False) -> Any:
    place = order(fibre, descending=descending)[rank]
    return place if stable else place_of(fibre[place], fibre)


def argsort_by_kind(rank: int, fibre: Array, *, kind: str = "quicksort") -> Any:
    return argsort(rank, fibre, stable=kind in ("stable", "mergesort"))


def top(rank: int, fibre: Array, *, largest: bool = True) -> Number:
    return at_rank(rank, fibre, descending=largest)


def top_place(rank: int, fibre: Array, *, largest: bool = True) -> Number:
    return place_of(top(rank, fibre, largest=largest), fibre)


def top_k(item: int) -> list[str]:
    torch, lax = "torch.topk(a, k, axis, largest=largest)", "jax.lax.top_k(a, k, axis=axis)"
    return [f"{torch}[{item}]", f"{lax}[{item}]"]


@drawing
def with_pivots(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, MAX_LONG, least=2)
    side = shape[axis := d.axis(shape)]
    ranks = sorted(set(d.integers(3 if d.sometimes() else 1, 0, side - 1)))
    kth = tuple(rank - side if one_in_four(d) else rank for rank in ranks)
    return [unsorted(d, shape)], {"axis": axis, "kth": kth}


def around_pivots(a: Array, *, axis: int, kth: Shape) -> Gathered:
    side = a.shape[axis]
    need(kth and all(-side <= rank < side for rank in kth), "there is no such rank")
    need((np.diff(np.mod(kth, side)) > 0).all(), "the ranks do not rise")
    return each_rank(a, axis=axis)


def sorted_by_parts(library: str, call: str) -> Any:
    """A partition has a free order between its pivots. Once each part is sorted, all of it is."""
    pivots = "kth[0] if len(kth) == 1 else kth"
    cuts = "[k % shapes[0][axis] + i for k in kth for i in (0, 1)]"
    parts = f"ns.split({call.format(library, pivots)}, {cuts}, axis)"
    return spelled(
        f"ns.concatenate([ns.sort(part, axis) for part in {parts}], axis)",
        takes=lambda case: library == "numpy" or np.size(case.options["kth"]) == 1,
    )


def partitions(call: str) -> list[Any]:
    return [sorted_by_parts(library, call) for library in ("jax.numpy", "numpy")]


def is_short(case: Case) -> bool:
    return 0 < case.elements <= MAX_SHORT


@drawing
def keys_to_sort_by(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    return [with_ties(d, shape) for _ in range(d.pick(2, 3, 1))], {"axis": d.axis(shape)}


def each_rank_of_keys(a: Array, *others: Array, axis: int) -> Gathered:
    need(all(x.shape == a.shape for x in others), "the shapes differ")
    each = [each_rank(x, axis=axis) for x in (a, *others)]
    return each[0]._replace(pieces=[x.pieces[0] for x in each])


def lexsort(rank: int, *keys: Any) -> int:
    """The last key comes first."""
    return sorted(range(len(keys[0])), key=lambda i: [key(x[i]) for x in keys[::-1]])[rank]


@drawing
def with_equal_real_parts(d: Drawing) -> Drawn:
    values = d.array(d.shape(WITH_AXES)).values.copy()
    if kind(d.dtype) == "complex" and values.size and d.flip():
        values.real = d.rng().choice(values.real.ravel()[:3], values.shape)
    return [Dense(values)], {}


def by_parts(rank: int, fibre: Array) -> Any:
    return sorted(fibre, key=lambda x: (x.plain.real, x.plain.imag))[rank]


def is_complex(case: Case) -> bool:
    return kind(case.dtype) == "complex"


TOP: dict[str, Any] = {
    "arguments": with_rank,
    "gather": first_ranks,
    "choices": {"largest": (False,)},
    "dtypes": REALS,
}
KTH: dict[str, Any] = {
    "arguments": with_rank,
    "gather": one_rank,
    "choices": KEEPDIMS,
    "dtypes": REALS,
}
FLAT: dict[str, Any] = {
    "arguments": one_array(unsorted, lambda d, shape: None, most=MAX_LONG),
    "gather": lambda a: each_rank(a.ravel(), axis=0),
    "choices": {"kind": KINDS},
}
ALL_PIVOTS: dict[str, Any] = {"takes": is_short, "is_secondary": True}
PARTITION: dict[str, Any] = {"arguments": with_pivots, "gather": around_pivots, "dtypes": REALS}

OPS = [
    sorting(
        "sort",
        at_rank,
        "torch.sort(a, dim=axis, descending=descending, stable=stable)[0]",
        "jax.numpy.sort(a, axis, descending=descending, stable=stable)",
        spelled("jax.lax.sort(a, axis)", implies="stable"),
        "numpy.sort(a, axis, stable=stable)",
        gather=each_rank,
        choices={"descending": (True,), "stable": (True, False)},
    ),
    sorting(
        "argsort",
        argsort,
        "torch.argsort(a, dim=axis, descending=descending, stable=stable)",
        "torch.sort(a, dim=axis, descending=descending, stable=stable)[1]",
        "jax.numpy.argsort(a, axis, descending=descending, stable=stable, dtype=dtype)",
        "numpy.argsort(a, axis, stable=stable)",
        gather=each_rank,
        choices={"stable": (True, False), "descending": (True,), **INDEX_DTYPE},
        result_dtype=ResultDtype.WHOLE,
    ),
    sorting(
        "sort_flat",
        ascending,
        "jax.numpy.sort(a, None)",
        "numpy.sort(a, None, kind=kind)",
        # With every rank as a pivot, a partition is a sort.
        spelled("numpy.partition(a, ns.arange(a.size), None)", **ALL_PIVOTS),
        spelled("a.ravel()[numpy.argpartition(a, ns.arange(a.size), None)]", **ALL_PIVOTS),
        **FLAT,
    ),
    sorting(
        "argsort_flat",
        argsort_by_kind,
        "jax.numpy.argsort(a, None)",
        "numpy.argsort(a, None, kind=kind)",
        result_dtype=ResultDtype.WHOLE,
        **FLAT,
    ),
    sorting(
        "msort",
        ascending,
        "torch.msort",
        arguments=one_array(unsorted, lambda d, shape: None, WITH_AXES, MAX_SHORT),
        gather=lambda a: each_rank(a, axis=0),
    ),
    sorting(
        "sort_complex",
        by_parts,
        "xp.sort_complex",
        spelled("xp.sort(a)", takes=is_complex),
        arguments=with_equal_real_parts,
        gather=lambda a: each_rank(a, axis=-1),
        dtypes=NUMBERS,
        result_dtype=ResultDtype.UNRULED,
        differentiable=False,
        finite_only=True,
    ),
    sorting(
        "lexsort",
        lexsort,
        "xp.lexsort(arrays, axis)",
        arguments=keys_to_sort_by,
        gather=each_rank_of_keys,
        result_dtype=ResultDtype.WHOLE,
    ),
    sorting("topk", top, *top_k(0), **TOP),
    sorting("topk_indices", top_place, *top_k(1), result_dtype=ResultDtype.WHOLE, **TOP),
    sorting(
        "topk_unsorted",
        top,
        "ns.sort(torch.topk(a, k, axis, largest=largest, sorted=False)[0], axis, largest)[0]",
        **TOP,
    ),
    sorting(
        "kthvalue",
        lambda fibre, *, k: at_rank(k - 1, fibre),
        "torch.kthvalue(a, k, axis, keepdim=keepdims)[0]",
        "ns.take(xp.partition(a, k - 1, axis), k - 1, axis)",
        **KTH,
    ),
    sorting(
        "kthvalue_indices",
        lambda fibre, *, k: place_of(at_rank(k - 1, fibre), fibre),
        "torch.kthvalue(a, k, axis, keepdim=keepdims)[1]",
        result_dtype=ResultDtype.WHOLE,
        **KTH,
    ),
    sorting(
        "partition",
        ascending,
        *partitions("{}.partition(a, {}, omitted if axis == -1 else axis)"),
        **PARTITION,
    ),
    sorting(
        "argpartition",
        ascending,
        *partitions(
            "ns.take_along_axis(a, {}.argpartition(a, {}, omitted if axis == -1 else axis), axis)"
        ),
        differentiable=False,
        **PARTITION,
    ),
]
