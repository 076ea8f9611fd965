"""Motifs whose indices and masks the program computes for itself."""

import numpy as np

from difffuzz.catalogue.motifs import groups
from difffuzz.catalogue.motifs.values import one_of, step
from difffuzz.model.case import Dense, Index
from difffuzz.programs.builder import Builder
from difffuzz.programs.motif import Motif


def positions(b: Builder, side: int) -> str:
    """A row of indices into an axis of this length."""
    match b.pick("given", "range", "arithmetic", "ranks"):
        case "given":
            return b.given(Index(b.rng().integers(-side * b.sometimes(), side, b.integer(1, side))))
        case "range":
            start = b.integer(0, side - 1)
            return b.call("arange", start=start, stop=side, step=b.pick(1, 2), dtype="int64")
        case "arithmetic":
            counted = b.call("arange", start=0, stop=b.integer(1, 2 * side), step=1, dtype="int64")
            if b.flip():
                op = b.pick("add", "mul", "floor_divide", "sub")
                counted = b.call(op, counted, b.number(b.integer(1, 3)))
            return b.call("remainder", counted, b.number(max(side - b.flip(), 1)))
    return b.call("argsort", b.given(_distinct(b, side)), axis=0, stable=True)


def _distinct(b: Builder, count: int) -> Dense:
    return Dense(b.rng().permutation(count).astype(np.float32))


def with_rows(b: Builder) -> tuple[str, str]:
    array = b.live(lambda x: bool(x.shape and x.size))
    return array, positions(b, b.value(array).shape[0])


def rows_read(b: Builder) -> str:
    array, rows = with_rows(b)
    if b.flip():
        return b.call("index_select", array, rows, axis=0)
    return b.call("getitem", array, rows, key="I")


def rows_updated(b: Builder) -> str:
    """As in `a[rows] += b`: they are read, changed, and written back."""
    array, rows = with_rows(b)
    changed = step(b, groups.ARITHMETIC, b.call("getitem", array, rows, key="I"))
    is_in_place = "in-place" in b.compiler.forms and b.flip()
    op = b.pick("setitem", "setitem", "add_at")
    return b.call(op, array, changed, rows, key="I", form="in-place" if is_in_place else "call")


def rows_read_back(b: Builder) -> str:
    """A compiler may answer a read with what was just written there."""
    array, rows = with_rows(b)
    shape = (*b.value(rows).shape, *b.value(array).shape[1:])
    written = b.like(shape, b.value(array).dtype, other_than=array)
    array = b.call(b.pick("setitem", "add_at"), array, written, rows, key="I")
    again = positions(b, b.value(array).shape[0]) if b.sometimes() else rows
    return b.call("getitem", array, again, key="I")


def masked(b: Builder) -> str:
    array = b.live()
    mask = b.call(one_of(b, ("gt", "lt", "ge", "eq", "ne")), array, b.number())
    other = b.number() if b.flip() else b.like(b.value(array).shape, b.value(array).dtype)
    if b.flip():
        filling = b.number(beside=b.value(array).dtype)
        return b.call(one_of(b, ("masked_fill", "where")), array, filling, mask)
    return b.call("where", *b.pick((array, other), (other, array)), mask)


MOTIFS = [
    Motif(rows_read, 2, themes={"loops": 2, "rewrites": 1, "gradients": 3}),
    Motif(rows_updated, 4, themes={"memory": 12}),
    Motif(rows_read_back, 1, themes={"memory": 3, "rewrites": 5}),
    Motif(masked, 2, themes={"rewrites": 4}),
]
