"""`a[key]` and `a[key] = b` of a sparse array, with the keys of the dense ops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import mask, number
from difffuzz.catalogue.indexing.subscripts import a_slice, an_index, getitem, written_out
from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.methods import (
    FORMATS,
    SPMATRIX,
    as_matrix,
    call,
    draw_array,
    draw_sides,
    is_matrix,
    on_a_copy,
    scipy_op,
)
from difffuzz.catalogue.sparse.reshaping import writes_its_own_kind
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Index, Operand
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import Gathered, Indices, broadcast, moving, need
from difffuzz.ops.op import ResultDtype

INDEXABLE = ("csr", "coo", "csc", "lil", "dok")
OF_ONE_AXIS = ("i", "s", "I", "M")
OF_TWO_AXES = (
    *("i, j", ":, i", "i, s", "s, i", ":, s", "s, s", "..., s", "I, J", ":, I", "I, s", "s, I"),
    *("i, I", "I, j", ":, M", "M, s"),
)
OF_MORE_AXES = ("s, I, J", "I, :, J", "i, :, I", "s, ..., j", "None, s", ":, None, i")
KEYS = OF_ONE_AXIS + OF_TWO_AXES + OF_MORE_AXES


def draw_key(d: Drawing, *, repeats: bool) -> tuple[Shape, list[Index], dict[str, Any]]:
    """An array's shape, with the arrays and the options of a key into it."""
    key = d.pick(*KEYS)
    parts = [part for part in key.split(", ") if part != "None"]
    rank = max(len(parts), d.pick(2, 2, 2, 2, 2, 1, 3))
    shape = d.shape([rank], 100, least=d.pick(3, 2, 1))
    arrays: list[Index] = []
    options: dict[str, Any] = {"key": key}
    count = d.integer(1, 4)
    for place, part in enumerate(parts):
        side = shape[place - len(parts) if "..." in parts[:place] else place]
        if part == "M":
            arrays.append(mask(d, shape if key == "M" and d.flip() else (side,)))
        elif part in ("I", "J"):
            is_outer = part == "I" and "J" in parts and d.flip()
            arrays.append(
                an_index(d, (d.integer(1, 3), 1) if is_outer else (count,), side, repeats)
            )
        elif part in ("i", "j"):
            options[part] = d.integer(-side, side - 1)
        elif part == "s":
            options |= a_slice(d, side)
    if options.get("step") == 2 and d.flip():  # a step of 1 has a way of its own
        del options["step"]
    return shape, arrays, options


@drawing
def to_read(d: Drawing) -> Drawn:
    shape, arrays, options = draw_key(d, repeats=True)
    return [draw_array(d, shape, INDEXABLE), *arrays], options


@drawing
def to_write(d: Drawing) -> Drawn:
    shape, arrays, options = draw_key(d, repeats=False)
    reached = getitem(np.empty(shape), *(x.values for x in arrays), **options).shape
    values: Operand = number(d) if d.sometimes() else d.array(d.broadcastable(reached))
    if reached and d.pick(False, False, True):
        values = draw_array(d, reached)
    return [draw_array(d, shape, INDEXABLE), values, *arrays], options


def setitem(
    a: Array,
    b: Array,
    c: Indices | None = None,
    d: Indices | None = None,
    *,
    key: str,
    i: int = 0,
    j: int = 0,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
) -> Gathered:
    """What a sparse `b` does not store is written too."""
    targets = np.asarray(getitem(a, c, d, key=key, i=i, j=j, start=start, stop=stop, step=step))
    need(np.unique(targets).size == targets.size, "an element is written twice")
    result = a.copy()
    result.flat[targets.ravel()] = np.broadcast_to(b, targets.shape).ravel()
    return broadcast(result)


def is_indexable(case: Case) -> bool:
    return is_sparse(0, *INDEXABLE)(case)


@drawing
def matrix_and_line(d: Drawing) -> Drawn:
    shape, axis = tuple(max(x, 1) for x in draw_sides(d)), d.pick(0, 1)
    place = d.integer(-shape[axis], shape[axis] - 1)
    return [draw_array(d, shape, (*FORMATS, "lil", "lil"))], {"axis": axis, "place": place}


def line(a: Array, *, axis: int, place: int) -> Gathered:
    need(a.ndim == 2 and axis in (0, 1), "that is no row or column of a matrix")
    return broadcast(np.take(a, [place], axis))


def getter(path: str, axis: int, source: str, formats: Sequence[str] = FORMATS) -> Api:
    def takes(case: Case) -> bool:
        return case.options["axis"] == axis and is_sparse(0, *formats)(case)

    return call(path, f"{source}.{path.rpartition('.')[2]}(place)", "axis", takes=takes)


OPS = [
    scipy_op(
        "getitem",
        to_read,
        moving(getitem),
        call("__getitem__", f"a[{written_out(KEYS, 'bc')}]"),
        requires=is_indexable,
        choices={"key": KEYS},
    ),
    scipy_op(
        "setitem",
        to_write,
        setitem,
        call("__setitem__", on_a_copy(f"written[{written_out(KEYS, 'cd')}] = b", "a")),
        result_dtype=ResultDtype.FIRST,
        requires=lambda case: is_indexable(case) and writes_its_own_kind(case),
        choices={"key": KEYS},
    ),
    scipy_op(
        "row_or_column",
        matrix_and_line,
        line,
        getter(f"{SPMATRIX}.getrow", 0, as_matrix("a")),
        getter(f"{SPMATRIX}.getcol", 1, as_matrix("a")),
        *(getter(f"scipy.sparse.lil_array.{x}", 0, "a", ["lil"]) for x in ("getrow", "getrowview")),
        requires=is_matrix,
    ),
]
