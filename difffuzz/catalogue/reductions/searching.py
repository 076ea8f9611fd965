"""Finding numbers among others, sorted or not."""

from typing import Any

import numpy as np

from difffuzz.catalogue.reductions.operands import (
    are_comparable,
    has_common_integer,
    has_no_subnormals,
    nans_replaced,
    one_in_four,
    perhaps_python,
    with_hits,
    with_nans,
    without_repeats,
)
from difffuzz.catalogue.reductions.sorting import INDEX_DTYPE, sorting
from difffuzz.exact.number import Number, Unspecified
from difffuzz.exact.order import key
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense, Index
from difffuzz.model.dtypes import REALS, Array, cast, is_inexact
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Gathered, Indices, need, spread
from difffuzz.ops.op import ResultDtype

SEARCH_METHODS = ("scan", "sort", "compare_all", "scan_unrolled")
IN_INT32 = 'out_int32=dtype == "int32"'
MAX_TABLE = 2**20  # NumPy's table has a byte for each whole number in the range


def sortable(values: Array) -> Array:
    """In a dtype that NumPy can sort, with the same numbers."""
    return cast(values, "float64") if is_inexact(values.dtype.name) else values


def is_sorted(values: Array) -> bool:
    """Along the last axis, with any NaN at the end."""
    return np.array_equal(numbers := sortable(values), np.sort(numbers), equal_nan=True)


@drawing
def sorted_and_sought(d: Drawing) -> Drawn:
    shape = d.shape([1, 1, 1, 1, 2, 3], least=int(not d.sometimes()))
    table = (with_nans if d.flip() else Drawing.array)(d, shape)
    places = np.argsort(sortable(table.values))
    sought = d.shape(most=65) if len(shape) == 1 else (*shape[:-1], d.side())
    sought_operand = perhaps_python(d, with_hits(d, sought, table))
    options = {"right": True} if d.sometimes() else {}
    if one_in_four(d):
        return [table, sought_operand, Index(places)], options
    return [Dense(np.take_along_axis(table.values, places, -1)), sought_operand], options


def in_table(a: Array, b: Array, c: Indices | None = None) -> Gathered:
    """`c` sorts the table. torch alone takes several tables, each with its own row of numbers."""
    need(a.ndim == 1 or (a.ndim == b.ndim > 1 and a.shape[:-1] == b.shape[:-1]), "no such table")
    if c is not None:
        need(c.shape == a.shape and (np.sort(c) == np.arange(a.shape[-1])).all(), "no such order")
    return Gathered(b.shape, [spread(b.shape, a, 1, b.ndim if a.ndim == 1 else 1), b])


def has_sorted_table(case: Case) -> bool:
    table, _, *sorter = (x.values for x in case.operands)
    is_one_side = "right" not in case.options or case.options.get("side") != "left"
    in_order = np.take_along_axis(table, sorter[0], -1) if sorter else table
    return is_sorted(in_order) and is_one_side and are_comparable(case)


def searchsorted(table: Array, x: Number, *, side: str = "left", right: bool = False) -> int:
    is_after_equals = right or side == "right"
    return sum(key(y) < key(x) or (is_after_equals and key(y) == key(x)) for y in table)


def has_a_place_among_numbers(*numbers: float) -> bool:
    """torch's docs define the place by comparisons, which no NaN beside it would pass."""
    *table, x = numbers
    return any(x < y for y in table) or all(y == y for y in numbers)


def has_one_table(case: Case) -> bool:
    return len(case.operands[0].shape) == 1


@drawing
def edges_and_sought(d: Drawing) -> Drawn:
    numbers = nans_replaced(d.array(d.shape([1], least=int(not d.sometimes())))).values
    edges = d.holding(np.sort(sortable(numbers))[:: -1 if one_in_four(d) else 1])
    return [edges, perhaps_python(d, with_hits(d, d.shape(most=65), edges))], {}


def has_monotonic_edges(case: Case) -> bool:
    edges = case.operands[0].values
    is_monotonic = edges.ndim == 1 and (is_sorted(edges) or is_sorted(edges[::-1]))
    return is_monotonic and bool((edges == edges).all()) and are_comparable(case)


def has_a_direction(case: Case) -> bool:
    """Edges that are all equal would count as falling too."""
    return len(set(case.operands[0].values.tolist())) > 1


def bucket(edges: Array, x: Number, *, side: str = "left") -> int:
    if x.is_nan:
        raise Unspecified("NaN has no place among numbers")
    below = searchsorted(edges, x, side=side)
    return len(edges) - below if len(edges) and edges[0].plain > edges[-1].plain else below


@drawing
def members(d: Drawing) -> Drawn:
    a = d.array(d.shape(most=129))
    b = with_hits(d, d.shape([1, 1, 1, 2, 2, 0], 129), a)
    if one_in_four(d):
        return [without_repeats(d, a), without_repeats(d, b)], {"assume_unique": True}
    return [perhaps_python(d, a) if b.shape else a, perhaps_python(d, b)], {}


def is_in(x: Number, others: Array, *, invert: bool = False, assume_unique: bool = False) -> bool:
    return any(x.plain == y.plain for y in others) != invert


def is_as_assumed(case: Case) -> bool:
    are_unique = all(len(set(x.values.ravel().tolist())) == x.size for x in case.operands)
    return are_unique or not case.options.get("assume_unique")


def suits_its_kind(case: Case) -> bool:
    numbers: list[Any] = case.operands[1].values.ravel().tolist() or [0]
    is_small = not is_inexact(case.dtype) and max(numbers) - min(numbers) < MAX_TABLE
    return is_small or case.options.get("kind") != "table"


SEARCH: dict[str, Any] = {
    "choices": {"side": ("left", "right"), "method": SEARCH_METHODS, **INDEX_DTYPE},
    "dtypes": REALS,
    "result_dtype": ResultDtype.WHOLE,
    "scalars": ("b",),
    "is_structured": True,
}
ISIN = "isin(a, b, assume_unique=assume_unique, invert=invert"

# Each library's choice of algorithm makes no difference to the others, which `implies` says.
OPS = [
    sorting(
        "searchsorted",
        searchsorted,
        spelled(
            f"torch.searchsorted(a, b, side=side, right=right, sorter=c, {IN_INT32})",
            implies="method",
            domain=has_a_place_among_numbers,
        ),
        spelled(
            "jax.numpy.searchsorted(a, b, side=side, sorter=c, method=method)",
            takes=lambda case: has_one_table(case) and has_common_integer(case),
        ),
        spelled(
            "numpy.searchsorted(a, b, side=side, sorter=c)", implies="method", takes=has_one_table
        ),
        arguments=sorted_and_sought,
        gather=in_table,
        requires=has_sorted_table,
        **SEARCH,
    ),
    sorting(
        "bucketize",
        bucket,
        spelled(
            f'torch.bucketize(b, a, right=side == "right", {IN_INT32})',
            implies="method",
            takes=lambda case: is_sorted(case.operands[0].values),
        ),
        spelled(
            'jax.numpy.digitize(b, a, right=side == "left", method=method)',
            takes=lambda case: has_a_direction(case) and has_common_integer(case),
        ),
        spelled(
            'numpy.digitize(b, a, right=side == "left")', implies="method", takes=has_a_direction
        ),
        arguments=edges_and_sought,
        gather=lambda a, b: in_table(a, b),
        requires=has_monotonic_edges,
        **SEARCH,
    ),
    sorting(
        "isin",
        is_in,
        spelled(f"torch.{ISIN})", implies="kind method"),
        spelled(f"jax.numpy.{ISIN}, method=method)", implies="kind", takes=has_common_integer),
        spelled(f"numpy.{ISIN}, kind=kind)", implies="method", takes=suits_its_kind),
        arguments=members,
        gather=lambda a, b: Gathered(a.shape, [a, spread(a.shape, b.ravel(), 1, a.ndim)]),
        choices={
            "invert": (True,),
            "kind": ("sort", "table"),
            "method": ("compare_all", "binary_search", "sort"),
        },
        dtypes=REALS,
        result_dtype=ResultDtype.BOOL,
        requires=lambda case: (
            is_as_assumed(case) and are_comparable(case) and has_no_subnormals(case)
        ),
        scalars=("a", "b"),
    ),
]
