"""Taking the unmasked elements out of an array, and saying where they lie."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.masked.declare import Plain, fact, is_masked, masked, numbers_at
from difffuzz.catalogue.masked.drawing import one_array
from difffuzz.catalogue.masked.elementwise import one
from difffuzz.catalogue.masked.masks import MATRIX, with_zeros
from difffuzz.catalogue.masked.moves import ANY_ARRAY, move
from difffuzz.generate.drawing import WITH_AXES, perhaps_axes, perhaps_axis
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops.gathers import Gathered, Indices, need
from difffuzz.ops.op import Op, unchanged

VECTOR = one_array([1], least=3)
WITH_ELEMENTS = one_array(WITH_AXES)


def compressed(a: Array) -> Array:
    return np.asarray(a[~is_masked(a)])


def with_what_is_hidden(a: Plain, mask: Indices) -> Gathered:
    need(mask.shape == a.shape and mask.dtype == bool, "the mask does not fit")
    return Gathered(a.shape, [a])


def without_masked_slices(a: Array, *, axis: int | Shape | None = None) -> Array:
    need(a.size and a.ndim, "there are no slices")
    hidden = is_masked(a)
    need(not hidden.all(), "the docs do not give the shape of what is left")
    for each in normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim):
        others = tuple(i for i in range(a.ndim) if i != each)
        a = np.compress(~hidden.any(others), a, each)
    return a


def without_masked_lines(a: Array, *, axis: int | None = None) -> Array:
    need(a.ndim == 2, "it takes a matrix")
    return without_masked_slices(a, axis=axis)


def runs(flags: Array) -> Array:
    """The start and the stop of each run of true ones."""
    groups = (list(x) for _, x in groupby(range(len(flags)), key=flags.__getitem__))
    return np.array([(x[0], x[-1] + 1) for x in groups if flags[x[0]]], int).reshape(-1, 2)


def as_bounds(slices: str) -> str:
    return f"numpy.array([(s.start, s.stop) for s in {slices}], int).reshape(-1, 2)"


def clumps(name: str, *others: str, hidden: bool) -> Op:
    def bounds(a: Array) -> Array:
        need(a.ndim == 1 and a.size, "it takes a vector")
        return runs(is_masked(a) == hidden)

    return fact(name, VECTOR, bounds, *(as_bounds(f"ma.{x}(x)") for x in (name, *others)))


def runs_by_line(a: Array, *, axis: int | None = None) -> Array:
    """For each, the number of its line, its start and its stop."""
    need(a.ndim == 2 and a.size, "it takes a matrix")
    lines = a.reshape(1, -1) if axis is None else np.moveaxis(a, axis, -1)
    found = [(i, *run) for i, line in enumerate(lines) for run in runs(~is_masked(line))]
    return np.array(found, int).reshape(-1, 3)


def flat_edges(a: Array) -> Array:
    return np.flatnonzero(~is_masked(a))[[0, -1]]


def edges(a: Array, *, axis: int | None = None) -> Array:
    """Along an axis: the indices of each line's first unmasked element, and of its last."""
    if axis is None or a.ndim == 1:
        need(axis in (None, 0, -1), "there is no such axis")
        return flat_edges(a)
    lines, found = np.moveaxis(~is_masked(a), axis, -1), []
    for at in np.ndindex(lines.shape[:-1]):
        if lines[at].any():
            ends = np.flatnonzero(lines[at])[[0, -1]]
            found.append([np.insert(at, axis % a.ndim, end) for end in ends])
    need(found, "everything is masked")
    return np.moveaxis(np.array(found), 0, -1)


def nonzero(a: Array, *, values: list[Array]) -> Any:
    need(a.ndim, "it has no axes")
    return np.nonzero(np.reshape(list(map(bool, numbers_at(a, values))), a.shape))


def enumerated(a: Array, *, compressed: bool = True) -> Array:
    need(a.ndim, "it has no axes")
    return np.argwhere(~is_masked(a) | (not compressed))


def fields_side_by_side(a: Array) -> Array:
    need(a.ndim == 2 and a.size, "it takes a table")
    return a


_RUNS = "ma.notmasked_contiguous(x, axis=axis)"
_AS_RECORDS = "x.copy().view([('', a.dtype)] * shapes[0][1])[:, 0]"

OPS = [
    masked(
        "filled",
        ANY_ARRAY,
        one,
        lambda x, *, fill_value: x if x.stored else fill_value,
        "ma.filled(ma.array(x, fill_value=fill_value)) if by_default else ma.filled(x, fill_value)",
        gives_mask=False,
        dtypes=NUMBERS,
        choices={"fill_value": (2, 0, 7), "by_default": (True,)},
    ),
    masked(
        "getdata",
        ANY_ARRAY,
        with_what_is_hidden,
        unchanged,
        "ma.getdata(ma.array(a, mask=b), subok=subok)",
        gives_mask=False,
        dtypes=NUMBERS,
        choices={"subok": (False,)},
    ),
    move("compressed", ANY_ARRAY, compressed, "ma.compressed(x)", gives_mask=False),
    move(
        "compress_nd",
        one_array([1, 2, 2, 3], least=3, axis=perhaps_axes),
        without_masked_slices,
        "ma.compress_nd(x, axis=axis)",
        gives_mask=False,
    ),
    move(
        "compress_rowcols",
        one_array([2], least=3, axis=perhaps_axis),
        without_masked_lines,
        "ma.compress_rowcols(x, axis=axis)",
        gives_mask=False,
    ),
    *(
        move(name, MATRIX, function, f"ma.{name}(x)", gives_mask=False)
        for name, function in {
            "compress_rows": lambda a: without_masked_lines(a, axis=0),
            "compress_cols": lambda a: without_masked_lines(a, axis=1),
        }.items()
    ),
    clumps("clump_masked", hidden=True),
    clumps("clump_unmasked", "flatnotmasked_contiguous", hidden=False),
    fact(
        "notmasked_contiguous",
        one_array([2], axis=lambda d, _: d.pick(0, 1, None)),
        runs_by_line,
        f"lines = [{_RUNS}] if axis is None else {_RUNS}; "
        "runs = [(i, s.start, s.stop) for i, line in enumerate(lines) for s in line]; "
        "numpy.array(runs, int).reshape(-1, 3)",
    ),
    fact("flatnotmasked_edges", VECTOR, flat_edges, "ma.flatnotmasked_edges(x)"),
    fact(
        "notmasked_edges",
        one_array([1, 2, 2, 3], 65, axis=lambda d, shape: d.pick(d.axis(shape), None)),
        edges,
        "numpy.array(ma.notmasked_edges(x, axis=axis))",
    ),
    fact("nonzero", with_zeros, nonzero, "numpy.stack(ma.nonzero(x))", "numpy.stack(ma.where(x))"),
    fact(
        "ndenumerate_places",
        WITH_ELEMENTS,
        enumerated,
        "items = ma.ndenumerate(x, compressed=compressed); "
        "numpy.array([at for at, _ in items], int).reshape(-1, rank)",
        choices={"compressed": (False,)},
    ),
    move(
        "ndenumerate",
        WITH_ELEMENTS,
        compressed,
        "numpy.array([number for _, number in ma.ndenumerate(x)], a.dtype)",
        gives_mask=False,
    ),
    move(
        "flatten_structured_array",
        one_array([2], 33),
        fields_side_by_side,
        f"ma.flatten_structured_array({_AS_RECORDS})",
    ),
]

LEFT_OUT = {
    "no numerical result: it tells an array's class": [
        "numpy.ma.isMA",
        "numpy.ma.isMaskedArray",
        "numpy.ma.isarray",
    ],
    "no numerical result: it gives addresses in memory": ["numpy.ma.ids"],
    "no numerical result: it makes a dtype": ["numpy.ma.make_mask_descr"],
}
