"""How large a sparse matrix is, and how far its entries lie from the diagonal."""

from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.declare import is_sparse
from difffuzz.catalogue.sparse.linalg.declare import (
    draw_side,
    linalg,
    of_sparse_matrices,
    scattered,
    square,
    stored,
)
from difffuzz.catalogue.sparse.methods import draw_array, scipy_op
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, FULL_PRECISION, Array, Shape
from difffuzz.ops.gathers import Gathered, need, reduction
from difffuzz.ops.op import ResultDtype

OF_MATRICES, OF_VECTORS = (1, "inf", -1, "-inf", 2, "fro"), (1, "inf", "-inf", 2, 0, 3, -1)


@drawing
def array_and_norm(d: Drawing) -> Drawn:
    shape = d.shape([2] * 7 + [1], 100, least=d.pick(2, 2, 1))
    a = (
        draw_array(d, shape)
        if len(shape) == 1 or d.sometimes()
        else stored(d, scattered(d, *shape))
    )
    axes = d.pick((), d.axes(shape), (d.axis(shape),))
    orders = OF_MATRICES if len(axes or shape) == 2 else OF_VECTORS
    options = {} if d.sometimes() else {"ord": d.pick(*orders)}
    return [a], {**options, "axis": axes if axes[1:] else axes[0]} if axes else options


def shape_of_norm(a: Array, *, ord: Any = None, axis: int | Shape | None = None) -> Shape:
    need(a.size and a.ndim in (1, 2), "it is no vector or matrix")
    shape = reduction(a, axis=axis).shape
    need(ord in (None, *(OF_MATRICES if a.ndim - len(shape) == 2 else OF_VECTORS)), "no such norm")
    return shape


def norm(a: Array, *, ord: Any = None, axis: Any = None) -> Any:
    order = float(ord) if ord in ("inf", "-inf") else ord
    return np.linalg.norm(a, order, axis) if np.isfinite(a).all() else None


@drawing
def matrix_and_columns_tried(d: Drawing) -> Drawn:
    side = draw_side(d)
    a = scattered(d, side, side) + np.eye(side)
    if d.flip():
        return [stored(d, a)], {"t": side}
    return [stored(d, abs(a))], d.some(t=d.pick(1, 3))


def one_number(a: Array, *, t: int = 2) -> Shape:
    need(t > 0, "it needs a column to try")
    return square(a)[:0]


def one_norm(a: Array, *, t: int = 2) -> Any:
    """The estimate is exact if it tries every column, or if no entry is negative."""
    return np.abs(a).sum(0).max() if t >= len(a) or (a >= 0).all() else None


@drawing
def banded(d: Drawing) -> Drawn:
    rows = draw_side(d)
    columns = rows if d.flip() else draw_side(d)
    if d.sometimes():
        return [draw_array(d, (rows, columns))], {}
    below, above = (d.pick(0, 1, 0, 2, 3, 30) for _ in range(2))
    a = scattered(d, rows, columns) + np.eye(rows, columns) * d.flip()
    return [stored(d, np.tril(np.triu(a, -below), above))], {}


def both_sides(a: Array) -> Gathered:
    need(a.ndim == 2 and 0 < a.size <= 1000, "it is no small matrix")
    return Gathered((2,), [np.broadcast_to(a, (2, *a.shape))], lambda at: at)


def bandwidth(side: int, numbers: Array) -> int:
    """Below the diagonal on side 0, and above it on side 1. A stored zero counts."""
    gaps = (j - i if side else i - j for (i, j), x in np.ndenumerate(numbers) if x.stored)
    return max((0, *gaps))


def is_square(case: Case) -> bool:
    return is_sparse(0)(case) and len(set(case.operands[0].shape)) == 1


CERTIFIED = (
    "if output:\n estimate, v, w = {}(a, t=t, itmax=4, compute_v=True, compute_w=True)\n"
    " abs(a @ v if output == 'v' else w).sum()\nelse:\n {}(a, t=t)"
)

OPS = [
    of_sparse_matrices(
        "norm",
        array_and_norm,
        shape_of_norm,
        norm,
        linalg("norm", "{}(a, ord=ord, axis=axis)"),
        dtypes=(*FULL_PRECISION, "int64"),
        result_dtype=ResultDtype.UNRULED,
        choices={"ord": tuple(dict.fromkeys(OF_MATRICES + OF_VECTORS))},
    ),
    of_sparse_matrices(
        "onenormest",
        matrix_and_columns_tried,
        one_number,
        one_norm,
        linalg("onenormest", CERTIFIED),
        dtypes=FULL_FLOATS,
        choices={"output": ("v", "w")},
    ),
    scipy_op(
        "bandwidth",
        banded,
        both_sides,
        linalg("spbandwidth", "ns.array({}(a))"),
        formula=bandwidth,
        dtypes=FULL_PRECISION,
        result_dtype=ResultDtype.WHOLE,
    ),
    scipy_op(
        "is_triangular",
        banded,
        both_sides,
        linalg("is_sptriangular", "ns.array({}(a))"),
        formula=lambda side, numbers: not bandwidth(1 - side, numbers),
        dtypes=FULL_PRECISION,
        result_dtype=ResultDtype.BOOL,
        requires=is_square,
    ),
]
