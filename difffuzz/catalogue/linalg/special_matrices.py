"""Matrices that are built from vectors."""

from typing import Any

import numpy as np

from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_PRECISION, NUMBERS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, Gathered, broadcast, check_size, moving, need
from difffuzz.ops.op import Accuracy, ResultDtype, family, unchanged

MODES = ("full", "same", "valid")

built = family("linalg", accuracy=Accuracy.EXACT, dtypes=NUMBERS)
computed = family("linalg", dtypes=FULL_PRECISION)


def batch(d: Drawing) -> Shape:
    return d.pick((), (), (), (2,), (3,), (2, 1), (1, 3))


def vectors(least: int = 1, *, counts: Shape = (1,)) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        own = batch(d)
        batches = [own, d.broadcastable(own)][: d.pick(*counts)]
        return [d.array((*x, d.integer(least, 7))) for x in batches], {}

    return drawing(draw)


def joined(*vectors: Array) -> Array:
    """End to end, and then one place that holds nothing."""
    need(all(x.ndim and x.size for x in vectors), "a vector is empty")
    shape = np.broadcast_shapes(*(x.shape[:-1] for x in vectors))
    parts = [np.broadcast_to(x, shape + x.shape[-1:]) for x in (*vectors, np.array([NOTHING]))]
    return np.concatenate(parts, -1)


def grid(rows: int, columns: int) -> Array:
    check_size(rows * columns)
    return np.indices((rows, columns))


def toeplitz(a: Array, b: Array | None = None) -> Gathered:
    row = a if b is None else b
    i, j = grid(side := a.shape[-1], row.shape[-1])
    piece = joined(a, row)[..., np.where(i >= j, i - j, side + j - i)]
    return Gathered(piece.shape, [piece], lambda at: (b is None and at[-2] < at[-1],))


def hankel(a: Array, b: Array | None = None) -> Array:
    side, row = a.shape[-1], np.full_like(a, NOTHING) if b is None else b
    total = grid(side, row.shape[-1]).sum(0)
    return joined(a, row)[..., total + (total >= side)]


def circulant(a: Array) -> Array:
    i, j = grid(a.shape[-1], a.shape[-1])
    return joined(a)[..., (i - j) % a.shape[-1]]


@drawing
def rates(d: Drawing) -> Drawn:
    own, side = batch(d), d.integer(2, 6)
    return [d.array((*own, side)), d.array((*d.broadcastable(own), side - 1))], {}


def leslie(a: Array, b: Array) -> Array:
    need(b.shape[-1] == (side := a.shape[-1]) - 1, "the lengths do not fit")
    i, j = grid(side, side)
    return joined(a, b)[..., np.select([i == 0, i == j + 1], [j, side + j], -1)]


@drawing
def kernels(d: Drawing) -> Drawn:
    return [d.array((*batch(d), d.integer(1, 6)))], {"n": d.integer(1, 7)}


def convolution_matrix(a: Array, *, n: int, mode: str = "full") -> Array:
    need(n > 0, "there are no columns")
    short, long = sorted([length := a.shape[-1], n])
    rows = {"full": long + short - 1, "same": long, "valid": long - short + 1}[mode]
    i, j = grid(rows, n)
    lag = i + (long + short - 1 - rows) // 2 - j
    return joined(a)[..., np.where((lag >= 0) & (lag < length), lag, -1)]


@drawing
def singular_values(d: Drawing) -> Drawn:
    rows, columns = d.integers(2, 1, 6)
    return [d.array((*batch(d), min(rows, columns)))], {"rows": rows, "columns": columns}


def diagsvd(a: Array, *, rows: int, columns: int) -> Array:
    need(a.shape[-1] == min(rows, columns), "the number of values does not fit")
    i, j = grid(rows, columns)
    return joined(a)[..., np.where(i == j, i, -1)]


def over_the_leading(a: Array, places: Array, is_one: Array) -> Gathered:
    need(a.shape[-1] > 1, "the polynomial is a constant")
    shape, pieces, _ = broadcast(joined(a)[..., places], a[..., :1, None])
    return Gathered(shape, pieces, lambda at: (bool(is_one[at[-2:]]),))


def companion(a: Array) -> Gathered:
    i, j = grid(a.shape[-1] - 1, a.shape[-1] - 1)
    return over_the_leading(a, np.where(i == 0, j + 1, -1), i == j + 1)


def fiedler_companion(a: Array) -> Gathered:
    """The coefficients climb down a staircase in the even rows, and the ones lie two off it."""
    i, j = grid(a.shape[-1] - 1, a.shape[-1] - 1)
    is_even = i % 2 == 0
    is_stair = is_even & ((abs(i - j) == 1) | (i + j == 0))
    is_one = np.where(is_even, j == i + 2, j == np.maximum(i - 2, 0))
    return over_the_leading(a, np.where(is_stair, np.maximum(i, j) + 1, -1), is_one)


def monic(is_one: bool, x: Number, leading: Number) -> Any:
    if leading.is_zero:
        raise Unspecified("the leading coefficient is zero")
    return -x / leading if x.stored else int(is_one)


def pairs(a: Array) -> Gathered:
    need(a.ndim and a.shape[-1] > 1, "there is no pair")
    check_size(a.size * a.shape[-1])
    return broadcast(a[..., :, None], a[..., None, :])


@drawing
def same_columns(d: Drawing) -> Drawn:
    own, columns = batch(d), d.integer(1, 4)
    return [d.array((*x, d.integer(1, 4), columns)) for x in (own, d.broadcastable(own))], {}


def column_by_column(a: Array, b: Array) -> Gathered:
    need(min(a.ndim, b.ndim) > 1 and a.shape[-1] == b.shape[-1], "the columns do not match")
    pieces = np.broadcast_arrays(a[..., :, None, :], b[..., None, :, :])
    shape = (*pieces[0].shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1])
    return broadcast(*(x.reshape(shape) for x in pieces))


def has_vectors(case: Case) -> bool:
    return all(len(x.shape) == 1 for x in case.operands)


OPS = [
    built(
        "toeplitz",
        lambda is_conjugated, x: x.conjugate() if is_conjugated else x,
        "sp.linalg.toeplitz(a, r=b)",
        arguments=vectors(counts=(2, 1)),
        gather=toeplitz,
    ),
    built(
        "hankel",
        unchanged,
        spelled("scipy.linalg.hankel(a, r=b)", takes=has_vectors),
        "jax.scipy.linalg.hankel(a, r=b)",
        arguments=vectors(counts=(2, 1)),
        gather=moving(hankel),
    ),
    built(
        "circulant", unchanged, "sp.linalg.circulant", arguments=vectors(), gather=moving(circulant)
    ),
    built("leslie", unchanged, "sp.linalg.leslie", arguments=rates, gather=moving(leslie)),
    built(
        "convolution_matrix",
        unchanged,
        "sp.linalg.convolution_matrix(a, n, mode=mode)",
        arguments=kernels,
        gather=moving(convolution_matrix),
        choices={"mode": MODES},
    ),
    built(
        "diagsvd",
        unchanged,
        "scipy.linalg.diagsvd(a, rows, columns)",
        arguments=singular_values,
        gather=moving(diagsvd),
    ),
    computed("companion", monic, "sp.linalg.companion", arguments=vectors(2), gather=companion),
    computed(
        "fiedler_companion",
        monic,
        "sp.linalg.fiedler_companion",
        arguments=vectors(2),
        gather=fiedler_companion,
    ),
    computed(
        "fiedler",
        lambda x, y: abs(x - y),
        "sp.linalg.fiedler",
        arguments=vectors(2),
        gather=pairs,
        result_dtype=ResultDtype.COMPONENT,
    ),
    computed(
        "khatri_rao",
        lambda x, y: x * y,
        "scipy.linalg.khatri_rao",
        arguments=same_columns,
        gather=column_by_column,
    ),
]
