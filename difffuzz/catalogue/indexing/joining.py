"""Several arrays made into one, or made alike. `part` picks one of several results."""

from collections.abc import Callable
from itertools import combinations, combinations_with_replacement, pairwise
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing, method, move, or_else, rarely
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import ANY_RANK, WITH_AXES, Drawing, arrays, drawing, with_side
from difffuzz.generate.values import draw_dense
from difffuzz.model.case import Case, Dense
from difffuzz.model.dtypes import INTEGERS, NUMBERS, Array, Shape, kind
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import NOTHING, check_size, moving, need
from difffuzz.ops.op import Op

SEVERAL = (2, 3, 1)
CONVERTED = 'dtype=dtype, casting="same_kind" if dtype is None else "unsafe"'


def keeps_imaginary_parts(case: Case) -> bool:
    has_them = any(kind(x.dtype) == "complex" for x in case.arrays)
    return not has_them or case.options.get("dtype", "complex128") == "complex128"


WITH_DTYPE: dict[str, Any] = {
    "choices": {"dtype": ("float64", "float32", "complex128")},
    "requires": keeps_imaginary_parts,
}


def nearly_of_one_dtype(d: Drawing, first: Shape, *others: Shape) -> list[Dense]:
    later = (draw_dense(d.draw, x, d.scope.draw_dtype_beside(d.draw, d.dtype)) for x in others)
    return [d.array(first), *later]


def lined_up(d: Drawing, shape: Shape, axis: int) -> list[Dense]:
    sides = [shape[axis], *(d.side(0) for _ in range(d.pick(*SEVERAL) - 1))]
    return nearly_of_one_dtype(d, *(with_side(shape, axis, side) for side in sides))


@drawing
def in_a_row(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    return lined_up(d, shape, axis), {"axis": axis}


def unlike(choose_shape: Callable[[Drawing, Shape], Shape], *, has_parts: bool = True) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape, count = d.shape(most=65), d.pick(*SEVERAL)
        part = {"part": d.integer(0, count - 1)} if has_parts else {}
        return [d.array(choose_shape(d, shape)) for _ in range(count)], dict(part)

    return drawing(draw)


def stacking(name: str, axis: int, in_numpy: str, in_jax: str, ranks: Shape = ANY_RANK) -> Op:
    """Arrays of a high enough rank are joined along the axis, and may differ there."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(ranks)
        if name == "hstack" and len(shape) == 1:
            return lined_up(d, shape, 0), {}
        if len(shape) > max(axis, 1):
            return lined_up(d, shape, axis), {}
        return [d.array(shape) for _ in range(d.pick(*SEVERAL))], {}

    return move(
        name,
        drawing(draw),
        lambda *each: getattr(np, name)(each),
        f"torch.{name}(arrays)",
        f"jax.numpy.{name}(arrays, {in_jax})",
        f"numpy.{name}(arrays, {in_numpy})",
        **(WITH_DTYPE if in_jax else {}),
    )


@drawing
def nested_blocks(d: Drawing) -> Drawn:
    """Two in a row, and under them none, one or two more."""
    batch = d.pick((), (), (), (d.side(),))
    top, bottom, left, right = (d.side(0) for _ in range(4))
    cut = d.integer(0, left + right)
    below = d.pick([cut, left + right - cut], [left + right], [])
    sides = [(top, left), (top, right), *((bottom, width) for width in below)]
    return [d.array((*batch, *each)) for each in sides], {}


def block(a: Array, b: Array, *below: Array) -> Array:
    need(len(below) <= 2, "there are too many blocks")
    return np.block([[a, b], list(below)] if below else [a, b])


_BLOCKS = "[a, b] if len(shapes) == 2 else [[a, b], [c]] if len(shapes) == 3 else"
_NAMED_BLOCKS = 'numpy.bmat("p, q; r, s", {"p": a, "q": b}, {"r": c, "s": d})'


def block_diag(*blocks: Array) -> Array:
    need(all(x.ndim <= 2 for x in blocks), "a block is not a matrix")
    blocks = tuple(map(np.atleast_2d, blocks))
    corners = np.cumsum([(0, 0), *(x.shape for x in blocks)], axis=0)
    check_size(int(corners[-1].prod()))
    result = np.full(corners[-1], NOTHING)
    for block, ((top, left), (bottom, right)) in zip(blocks, pairwise(corners), strict=True):
        result[top:bottom, left:right] = block
    return result


def meshgrid(
    *vectors: Array, part: int, indexing: Any, sparse: bool = False, copy: bool = True
) -> Any:
    need(all(x.ndim == 1 for x in vectors), "an operand is not a vector")
    return np.meshgrid(*vectors, indexing=indexing, sparse=sparse, copy=False)[part]


@drawing
def grid_lines(d: Drawing) -> Drawn:
    count = d.pick(*SEVERAL)
    options = {"part": d.integer(0, count - 1), **rarely(d, sparse=True, copy=False)}
    return [d.array((d.side(0),)) for _ in range(count)], options


def open_mesh(*vectors: Array, part: int) -> Any:
    need(all(x.size for x in vectors), "an empty vector loses its dtype")
    return meshgrid(*vectors, part=part, indexing="ij", sparse=True)


def cartesian_prod(*vectors: Array) -> Array:
    check_size(prod(x.size for x in vectors) * len(vectors))
    grids = [meshgrid(*vectors, part=i, indexing="ij").ravel() for i in range(len(vectors))]
    return np.stack(grids, -1) if len(grids) > 1 else grids[0]


def chosen(a: Array, *, r: int = 2, with_replacement: bool = False) -> Array:
    need(a.ndim == 1, "the operand is not a vector")
    check_size(a.size**r)
    choose = combinations_with_replacement if with_replacement else combinations
    return np.array(list(choose(a.tolist(), r)), int).reshape(-1, r)


@drawing
def ragged(d: Drawing) -> Drawn:
    rank = d.pick(1, 2, 3)
    each = [d.array(d.shape([rank], 33, least=1)) for _ in range(d.pick(*SEVERAL))]
    sides = np.max([x.shape for x in each], axis=0) + d.integers(rank, 0, 2)
    return each, d.some(shape=(len(each), *sides.tolist()))


def stack_padded(*each: Array, shape: Shape | None = None) -> Array:
    need(all(x.ndim and x.size for x in each), "an operand has nothing to pad")
    least = (len(each), *np.max([x.shape for x in each], axis=0).tolist())
    shape = shape or least
    need(shape[0] == len(each) and len(shape) == len(least), "the shape does not fit")
    check_size(prod(shape))
    result = np.full(shape, NOTHING)
    for place, x in enumerate(each):
        result[place][tuple(map(slice, x.shape))] = x
    return result


OPS = [
    move(
        "concatenate",
        in_a_row,
        lambda *each, axis: np.concatenate(each, axis),
        "torch.cat(arrays, axis)",
        "jax.numpy.concatenate(arrays, axis, dtype=dtype)",
        f"numpy.concatenate(arrays, axis, {CONVERTED})",
        "jax.lax.concatenate(arrays, axis % rank)",
        **WITH_DTYPE,
    ),
    move(
        "stack",
        arrays(SEVERAL, axis=lambda d, shape: d.axis((*shape, 1))),
        lambda *each, axis: np.stack(each, axis),
        "torch.stack(arrays, axis)",
        "jax.numpy.stack(arrays, axis, dtype=dtype)",
        f"numpy.stack(arrays, axis, {CONVERTED})",
        "jax.lax.stack(arrays, axis)",
        **WITH_DTYPE,
    ),
    stacking("hstack", 1, CONVERTED, "dtype=dtype"),
    stacking("vstack", 0, CONVERTED, "dtype=dtype"),
    stacking("dstack", 2, "", "dtype=dtype"),
    stacking("column_stack", 1, "", "", (1, 2)),
    move(
        "block",
        nested_blocks,
        block,
        f"xp.block({_BLOCKS} [[a, b], [c, d]])",
        spelled(
            f"numpy.asarray({_NAMED_BLOCKS} if len(shapes) == 4 else numpy.bmat({_BLOCKS} []))",
            path="numpy.bmat",
            takes=lambda case: all(len(x.shape) == 2 for x in case.operands),
        ),
    ),
    move(
        "block_diag",
        unlike(lambda d, _: tuple(d.side() for _ in range(d.pick(2, 2, 2, 1, 0))), has_parts=False),
        block_diag,
        "torch.block_diag(*arrays)",
        "sp.linalg.block_diag(*arrays)",
    ),
    move(
        "broadcast_arrays",
        unlike(Drawing.broadcastable),
        lambda *each, part: np.broadcast_arrays(*each)[part],
        "torch.broadcast_tensors(*arrays)[part]",
        "xp.broadcast_arrays(*arrays)[part]",
    ),
    move(
        "meshgrid",
        grid_lines,
        meshgrid,
        "torch.meshgrid(*arrays, indexing=indexing)[part]",
        "xp.meshgrid(*arrays, indexing=indexing, sparse=sparse, copy=copy)[part]",
        choices={"indexing": ("ij", "xy")},
    ),
    move(
        "open_mesh",
        unlike(lambda d, _: (d.side(),)),
        open_mesh,
        "xp.ix_(*arrays)[part]",
        dtypes=INTEGERS,
    ),
    move(
        "cartesian_prod",
        unlike(lambda d, _: (d.side(0),), has_parts=False),
        cartesian_prod,
        "torch.cartesian_prod(*arrays)",
    ),
    move(
        "combinations",
        arrays(ranks=[1], most=9),
        chosen,
        "torch.combinations(a, r=r, with_replacement=with_replacement)",
        choices={"r": (1, 3, 4), "with_replacement": (True,)},
    ),
    indexing(
        "stack_padded",
        or_else,
        method(
            "torch.nested.as_nested_tensor(arrays).to_padded_tensor(value, output_size=shape)",
            "to_padded_tensor",
        ),
        arguments=ragged,
        gather=moving(stack_padded),
        dtypes=NUMBERS,
        choices={"value": (3,)},
    ),
]

APIS = {"vstack": [f"numpy.row_stack(arrays, {CONVERTED})"]}
