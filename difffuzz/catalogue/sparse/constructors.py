"""Sparse arrays made from entries, from diagonals, and from blocks."""

from collections.abc import Sequence
from math import prod

import numpy as np

from difffuzz.catalogue.creation.declare import SIDES, indexed, made
from difffuzz.catalogue.sparse.declare import JAX, is_sparse
from difffuzz.catalogue.sparse.methods import (
    FORMATS,
    IN_A_FORMAT,
    WIDENED,
    WITH_INDEX_ARRAYS,
    call,
    converts_soundly,
    draw_array,
    draw_format,
    draw_sides,
    held,
    in_format,
    scipy_op,
)
from difffuzz.exact.terms import total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Dense, Index, Operand
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, broadcast, check_size, need
from difffuzz.ops.op import Accuracy, ResultDtype

# Each letter is an operand, and a dot is a block of zeros.
GRIDS = ("ab", "abc", "a/b", "a/b/c", "ab/cd", "a./bc", ".a/b.", "a.b/.cd", "a./.b", "a../.b./..c")
ROWS, COLUMNS, DIAGONALS = GRIDS[:2], GRIDS[2:4], GRIDS[-2:]


def is_dense(case: Case) -> bool:
    return not case.sparse_operands and converts_soundly(case)


@drawing
def values_and_coordinates(d: Drawing) -> Drawn:
    shape, count = d.shape([2] * 6 + [1, 3], 60, least=1), d.pick(3, 6, 12, 1, 20)
    coordinates = np.stack([d.index((count,), side).values for side in shape])
    values = d.array((count,)) if d.flip() else d.holding(d.rng().integers(1, 9, count))
    return [values, Index(coordinates)], d.some(shape=shape)


def at_coordinates(a: Array, b: Indices, *, shape: Shape | None = None) -> Gathered:
    need(a.ndim == 1 and b.shape[1:] == a.shape and b.size, "each value needs its coordinates")
    shape = tuple(shape or (b.max(axis=1) + 1).tolist())
    check_size(prod(shape) * a.size)
    is_there = np.arange(prod(shape)).reshape(*shape, 1) == np.ravel_multi_index(tuple(b), shape)
    return Gathered(shape, [np.where(is_there, a, NOTHING)])


def from_entries(layout: str, family: str) -> Api:
    """With `compressed`, it is given where each row or column starts."""
    path, major = f"scipy.sparse.{layout}_{family}", int(layout == "csc")
    text = f"{path}((a, tuple(b)), shape=shape, dtype=dtype)"
    if layout != "coo":
        counts = f"ns.bincount(b[{major}], minlength=shape[{major}] if shape else 0)"
        parts = f"a[order{', None, None' * (layout == 'bsr')}], b[{1 - major}, order]"
        text = (
            f"if compressed:\n order = ns.argsort(b[{major}])\n"
            f" {path}(({parts}, ns.cumsum([0, *{counts}])), shape=shape, dtype=dtype)\n"
            f"else:\n {text}"
        )
    has_any_rank = (layout, family) == ("coo", "array")
    return call(path, text, takes=lambda case: has_any_rank or case.operands[1].shape[0] == 2)


def diagonal_length(shape: Sequence[int], offset: int) -> int:
    return min(shape[0] + offset, shape[1] - offset, *shape)


@drawing
def unpadded_diagonals(d: Drawing) -> Drawn:
    rows, is_given = d.side(2), d.flip()
    shape = (rows, d.side() if is_given else rows)
    offsets = d.rng().permutation(range(1 - rows, shape[1]))[: d.integer(1, 3)].tolist()
    offsets = [0] if d.sometimes() else offsets
    lengths = [1 if is_given and d.sometimes() else diagonal_length(shape, k) for k in offsets]
    options = {"shape": shape} if is_given else {}
    options |= {} if offsets == [0] and d.flip() else {"offsets": tuple(offsets)}
    return [d.array((n,)) for n in lengths], options


def on_diagonals(
    a: Array, *others: Array, offsets: Shape = (0,), shape: Shape | None = None
) -> Gathered:
    """A diagonal of one number is filled with it."""
    need(len(set(offsets)) == len(offsets), "an offset is repeated")
    rows, columns = shape or (len(a) + abs(offsets[0]),) * 2
    check_size(rows * columns)
    result = np.full((rows, columns), NOTHING)
    for diagonal, k in zip((a, *others), offsets, strict=True):
        places = np.arange(diagonal_length(result.shape, k))
        need(diagonal.ndim == 1 and places.size, "a diagonal lies outside the matrix")
        result[places + max(-k, 0), places + max(k, 0)] = diagonal
    return broadcast(result)


def from_unpadded(name: str) -> Api:
    diagonals = "arrays if len(offsets) > 1 else a"
    offsets = "omitted if offsets == (0,) else offsets if len(offsets) > 1 else offsets[0]"
    given = f"{diagonals}, offsets={offsets}, shape=shape, format=format, dtype=dtype"
    return call(f"scipy.sparse.{name}", in_format(f"scipy.sparse.{name}({given})"))


@drawing
def blocks_of_a_grid(d: Drawing) -> Drawn:
    """Mostly in one format, as some have a way of their own."""
    grid, layout = d.pick(*GRIDS), d.pick("csr", "csc", draw_format(d))
    heights, widths = (draw_sides(d, [3], 30) for _ in range(2))
    blocks: list[Operand] = []
    for height, row in zip(heights, grid.split("/"), strict=False):
        for shape in ((height, width) for width, x in zip(widths, row, strict=False) if x != "."):
            dtype = d.scope.draw_dtype_beside(d.draw, d.dtype)
            block = draw_array(d, shape, FORMATS if d.sometimes() else [layout], dtype)
            is_spelled_out = blocks and grid in DIAGONALS and d.sometimes()
            blocks.append(Dense(block.to_dense()) if is_spelled_out else block)
    return blocks, {"grid": grid}


def in_a_grid(a: Array, *others: Array, grid: str) -> Gathered:
    cells = np.array([list(row) for row in grid.split("/")])
    places = [tuple(x) for x in np.argwhere(cells != ".").tolist()]
    blocks = dict(zip(places, (a, *others), strict=True))
    need(all(x.ndim == 2 for x in blocks.values()), "a block is not a matrix")
    heights, widths = ({at[i]: x.shape[i] for at, x in blocks.items()} for i in range(2))
    rows = [
        np.hstack(
            [blocks.get((i, j), np.full((height, widths[j]), NOTHING)) for j in sorted(widths)]
        )
        for i, height in heights.items()
    ]
    need(all(x.shape[1] == widths[j] for (_, j), x in blocks.items()), "the widths differ")
    return broadcast(np.vstack(rows))


def nested(grid: str) -> str:
    return str([list(row) for row in grid.split("/")]).replace("'", "").replace(".", "None")


def assembled(name: str, grids: Sequence[str] = GRIDS) -> Api:
    nestings = "".join(f"{nested(x)} if grid == {x!r} else " for x in grids) + "None"
    blocks = nestings if grids == GRIDS else "arrays"
    text = in_format(f"scipy.sparse.{name}({blocks}, format=format, dtype=dtype)")
    return call(f"scipy.sparse.{name}", text, "grid", takes=lambda x: x.options["grid"] in grids)


def ones(name: str, given: str) -> Api:
    text = in_format(f"scipy.sparse.{name}({given}, dtype=dtype, format=format)", ".toarray()")
    return call(f"scipy.sparse.{name}", text)


SIDES_AND_OFFSET = "rows, omitted if columns is None else columns, k=k"
PADDED = "(a, offsets), shape=shape"
SHAPE_IN_SOME_WAY = (
    "omitted if shape == (shapes[0][1],) * 2 else shape if layout else shape[0], "
    "omitted if shape == (shapes[0][1],) * 2 or layout else shape[1]"
)

OPS = [
    scipy_op(
        "from_entries",
        values_and_coordinates,
        at_coordinates,
        *(from_entries(x, family) for x in WITH_INDEX_ARRAYS for family in ("array", "matrix")),
        formula=total,
        accuracy=Accuracy.PRODUCTS,
        dtypes=NUMBERS,
        requires=is_dense,
        choices={**WIDENED, "compressed": (True,)},
    ),
    scipy_op(
        "diags",
        unpadded_diagonals,
        on_diagonals,
        *map(from_unpadded, ("diags_array", "diags")),
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        requires=is_dense,
        choices={**IN_A_FORMAT, **WIDENED},
    ),
    scipy_op(
        "block",
        blocks_of_a_grid,
        in_a_grid,
        *map(assembled, ("block_array", "bmat")),
        assembled("hstack", ROWS),
        assembled("vstack", COLUMNS),
        assembled("block_diag", DIAGONALS),
        requires=lambda case: is_sparse(0)(case) and converts_soundly(case),
        choices={"grid": GRIDS, **IN_A_FORMAT, **WIDENED},
    ),
    made(
        "sparse_eye",
        lambda i, j, *, k=0: int(j - i == k),
        ones("eye_array", SIDES_AND_OFFSET),
        ones("eye", SIDES_AND_OFFSET),
        ones("identity", "rows"),
        f"{JAX}.eye(rows, columns, k=k, dtype=dtype).todense()",
        gather=lambda *, rows, dtype, columns=None: indexed(
            rows, rows if columns is None else columns
        ),
        dtypes=held(),
        choices={**SIDES, **IN_A_FORMAT},
    ),
]

APIS = {
    "sparse_from_diagonals": [
        f"scipy.sparse.spdiags(a, offsets, {SHAPE_IN_SOME_WAY}, format=layout)",
        f"scipy.sparse.dia_array({PADDED}).asformat(layout)",
        f"scipy.sparse.dia_matrix({PADDED}).asformat(layout)",
    ]
}
