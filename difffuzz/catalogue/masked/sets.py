"""Sorting, and operations on sets. All the masked elements count as one, which comes last."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import fact, masked, numbers_at
from difffuzz.catalogue.masked.drawing import last_array, one_array, with_mask, with_ties
from difffuzz.catalogue.masked.moves import move
from difffuzz.catalogue.masked.reductions import FILL_VALUES, ends_of
from difffuzz.exact.number import AnyOf, Number, Unspecified
from difffuzz.exact.order import key
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing
from difffuzz.model.case import Dense, Operand
from difffuzz.model.dtypes import REALS, Array, dtype_name
from difffuzz.ops.gathers import Gathered, fibres, need, spread
from difffuzz.ops.op import Op

SORTING: dict[str, Any] = {
    "dtypes": REALS,
    "choices": {"endwith": (False,), "kind": ("stable", "heapsort", "quicksort"), **FILL_VALUES},
}
HOW_TO_SORT = "axis=axis, kind=kind, endwith=endwith, fill_value=fill_value"


def lines(a: Array, *, axis: int) -> Gathered:
    return Gathered(a.shape, [fibres(a, axis, a.shape[axis])[1]], lambda at: (at[axis],))


def sort_keys(line: Array, endwith: bool, fill_value: int | None) -> list[tuple[bool, Any]]:
    fill = ends_of(line[0].dtype)[endwith] if fill_value is None else fill_value
    is_rival = (x.plain == fill or (x.is_nan and fill_value is None) for x in line if x.stored)
    if any(is_rival) and not all(x.stored for x in line):
        raise Unspecified("the docs leave the order of such a number and a masked one open")
    return [key(x if x.stored else Number.of(fill)) for x in line]


def sort(rank: int, line: Array, *, endwith: bool = True, fill_value: int | None = None) -> Any:
    keys = sort_keys(line, endwith, fill_value)
    return line[sorted(range(len(line)), key=keys.__getitem__)[rank]]


def argsort(
    rank: int,
    line: Array,
    *,
    endwith: bool = True,
    fill_value: int | None = None,
    kind: str = "quicksort",
) -> Any:
    keys = sort_keys(line, endwith, fill_value)
    place = sorted(range(len(line)), key=keys.__getitem__)[rank]
    return place if kind == "stable" else AnyOf([i for i, x in enumerate(keys) if x == keys[place]])


def members(a: Array, values: list[Array], *, assume_unique: bool = False) -> dict[Any, int]:
    """The place of the first of each distinct number, by that number, or None for masked ones."""
    numbers, top = numbers_at(a, values), ends_of(dtype_name(values[0].dtype))[1]
    need(all(x is None or x < top for x in numbers), "it has no order beside a masked element")
    need(not assume_unique or (len(set(numbers)) == a.size and a.ndim == 1), "there are repeats")
    return {x: place for place, x in reversed(list(enumerate(numbers)))}


def in_order(numbers: Any) -> list[Any]:
    return sorted(numbers, key=lambda x: (x is None, x or 0))


def first_places(a: Array, *, values: list[Array]) -> Array:
    places = members(a, values)
    return np.array([places[x] for x in in_order(places)], int)


def unique(a: Array, *, values: list[Array]) -> Any:
    return a.ravel()[first_places(a, values=values)]


def inverse(a: Array, *, values: list[Array]) -> Array:
    distinct = in_order(members(a, values))
    return np.reshape([distinct.index(x) for x in numbers_at(a, values)], a.shape)


def sortable(d: Drawing, array: Dense) -> Dense:
    top = ends_of(d.dtype)[1]
    return d.holding(np.where(array.values < top, array.values, 1))


@drawing
def with_repeats(d: Drawing) -> Drawn:
    array = with_ties(d, d.shape([1, 1, 2], 33, least=2), d.array((2,)).values)
    return with_mask(d, sortable(d, array)), {}


@drawing
def overlapping(d: Drawing) -> Drawn:
    first = sortable(d, d.array(d.shape([1, 1, 1, 2], 33, least=2)))
    second = sortable(d, with_ties(d, (d.side(),), first.values))
    if not d.sometimes():
        return [*with_mask(d, first), *last_array(d, second)], {}
    operands: list[Operand] = []
    for array in (first, second):
        numbers, hidden = with_mask(d, Dense(d.rng().permutation(np.unique(array.values))))
        is_first = hidden.values & (hidden.values.cumsum() == 1)
        kept = is_first | ~hidden.values
        operands += [x.with_values(x.values[kept]) for x in (numbers, hidden)]
    return operands, {"assume_unique": True}


def combining(name: str, combine: Callable[[Any, Any], Any]) -> Op:
    def result(a: Array, b: Array, *, values: list[Array], assume_unique: bool = False) -> Array:
        sets = [members(x, values, assume_unique=assume_unique) for x in (a, b)]
        positions = {x: y.flat[i] for y, s in zip((a, b), sets, strict=True) for x, i in s.items()}
        numbers = in_order(combine(*(set(x) for x in sets)))
        if assume_unique and name == "setdiff1d":  # it then keeps the order of the first
            numbers.sort(key=sets[0].__getitem__)
        return np.array([positions[x] for x in numbers], int)

    call = f"ma.{name}(x, y, {'assume_unique=assume_unique' * (name != 'union1d')})"
    return move(name, overlapping, result, call, dtypes=REALS)


def among(a: Array, b: Array, *, values: list[Array], assume_unique: bool = False) -> Gathered:
    for each in (a, b):
        members(each, values, assume_unique=assume_unique)
    return Gathered(a.shape, [a, spread(a.shape, b.ravel(), 1, a.ndim)])


def is_in(x: Number, others: Array, *, invert: bool = False) -> Any:
    if not x.stored:
        raise Unspecified("the docs do not say whether a masked element is a member")
    return any(y.stored and y.plain == x.plain for y in others) != invert


SORTED = one_array(WITH_AXES, axis=Drawing.axis)
_MEMBERSHIP = "(x, y, assume_unique=assume_unique, invert=invert)"

OPS = [
    masked("sort", SORTED, lines, sort, f"ma.sort(x, {HOW_TO_SORT})", **SORTING),
    masked(
        "argsort",
        SORTED,
        lines,
        argsort,
        f"ma.argsort(x, {HOW_TO_SORT})",
        gives_mask=False,
        **SORTING,
    ),
    move("unique", with_repeats, unique, "ma.unique(x)", dtypes=REALS),
    fact(
        "unique_indices",
        with_repeats,
        first_places,
        "ma.unique(x, return_index=True)[1]",
        dtypes=REALS,
    ),
    fact(
        "unique_inverse",
        with_repeats,
        inverse,
        "ma.unique(x, return_inverse=True)[1]",
        dtypes=REALS,
    ),
    combining("intersect1d", set.intersection),
    combining("setxor1d", set.symmetric_difference),
    combining("setdiff1d", set.difference),
    combining("union1d", set.union),
    masked(
        "isin",
        overlapping,
        among,
        is_in,
        f"ma.isin{_MEMBERSHIP}",
        f"ma.in1d{_MEMBERSHIP}.reshape(shapes[0])",
        dtypes=REALS,
        choices={"invert": (True,)},
    ),
]
