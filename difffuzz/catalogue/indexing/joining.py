"""Several arrays made into one, and one made into several. `part` picks one of several results."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import move
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import ANY_RANK, WITH_AXES, Drawing, arrays, drawing, with_side
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import NOTHING, check_size, need
from difffuzz.ops.op import Op

SEVERAL = (2, 3, 1)


@drawing
def in_a_row(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    sides = [shape[axis], *(d.side(0) for _ in range(d.pick(*SEVERAL) - 1))]
    return [d.array(with_side(shape, axis, side)) for side in sides], {"axis": axis}


def unlike(choose_shape: Callable[[Drawing, Shape], Shape], *, has_parts: bool = True) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape, count = d.shape(most=65), d.pick(*SEVERAL)
        part = {"part": d.integer(0, count - 1)} if has_parts else {}
        return [d.array(choose_shape(d, shape)) for _ in range(count)], dict(part)

    return drawing(draw)


def stacking(name: str, ranks: Shape = ANY_RANK) -> Op:
    function = getattr(np, name)
    apis = (f"{module}.{name}(arrays)" for module in ("torch", "xp"))
    return move(name, arrays(SEVERAL, ranks), lambda *each: function(each), *apis)


def block_diag(*blocks: Array) -> Array:
    need(all(x.ndim == 2 for x in blocks), "a block is not a matrix")
    corners = np.cumsum([(0, 0), *(x.shape for x in blocks)], axis=0)
    check_size(int(corners[-1].prod()))
    result = np.full(corners[-1], NOTHING)
    for block, ((top, left), (bottom, right)) in zip(blocks, pairwise(corners), strict=True):
        result[top:bottom, left:right] = block
    return result


def meshgrid(*vectors: Array, part: int, indexing: str) -> Any:
    need(all(x.ndim == 1 for x in vectors), "an operand is not a vector")
    order: Any = indexing
    return np.meshgrid(*vectors, indexing=order, copy=False)[part]


def in_sections(axis: int | None, ranks: Shape, *, evenly: bool) -> Arguments:
    """With no `axis`, that is an option."""

    def draw(d: Drawing) -> Drawn:
        shape, sections = d.shape(ranks, 129), d.integer(1, 4)
        chosen = d.axis(shape) if axis is None else axis
        shape = with_side(shape, chosen, shape[chosen] * sections) if evenly else shape
        options = {"sections": sections, "part": d.integer(0, sections - 1)}
        return [d.array(shape)], {**options, **({"axis": chosen} if axis is None else {})}

    return drawing(draw)


def splitting(name: str, axis: int, ranks: Shape) -> Op:
    def split(a: Array, *, sections: int, part: int) -> Any:
        need(0 < sections <= 8, "too many or too few sections")
        return getattr(np, name)(a, sections)[part]

    apis = (f"{module}.{name}(a, sections)[part]" for module in ("torch", "xp"))
    return move(name, in_sections(axis, ranks, evenly=True), split, *apis)


def array_split(a: Array, *, sections: int, axis: int, part: int) -> Any:
    need(0 < sections <= 8, "too many or too few sections")
    return np.array_split(a, sections, axis)[part]


@drawing
def with_sizes(d: Drawing) -> Drawn:
    shape, sizes = d.shape(WITH_AXES, 65), d.integers(d.integer(1, 3), 0, 4)
    axis = d.axis(shape)
    options = {"axis": axis, "part": d.integer(0, len(sizes) - 1)}
    return [d.array(with_side(shape, axis, sum(sizes)))], {**options, "sizes": sizes}


def split(a: Array, *, sizes: Shape, axis: int, part: int) -> Any:
    need(min(sizes) >= 0 and sum(sizes) == a.shape[axis], "the sizes do not make up the axis")
    return np.split(a, np.cumsum(sizes)[:-1], axis)[part]


OPS = [
    move(
        "concatenate",
        in_a_row,
        lambda *each, axis: np.concatenate(each, axis),
        "torch.cat(arrays, axis)",
        "xp.concatenate(arrays, axis)",
        "jax.lax.concatenate(arrays, axis % rank)",
    ),
    move(
        "stack",
        arrays(SEVERAL, axis=lambda d, shape: d.axis((*shape, 1))),
        lambda *each, axis: np.stack(each, axis),
        "torch.stack(arrays, axis)",
        "xp.stack(arrays, axis)",
        "jax.lax.stack(arrays, axis)",
    ),
    stacking("hstack"),
    stacking("vstack"),
    stacking("dstack"),
    stacking("column_stack", (1, 2)),
    move(
        "block_diag",
        unlike(lambda d, _: (d.side(), d.side()), has_parts=False),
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
        unlike(lambda d, _: (d.side(0),)),
        meshgrid,
        "torch.meshgrid(*arrays, indexing=indexing)[part]",
        "xp.meshgrid(*arrays, indexing=indexing)[part]",
        choices={"indexing": ("ij", "xy")},
    ),
    move(
        "array_split",
        in_sections(None, WITH_AXES, evenly=False),
        array_split,
        "torch.tensor_split(a, sections, axis)[part]",
        "xp.array_split(a, sections, axis)[part]",
    ),
    move(
        "split",
        with_sizes,
        split,
        "torch.split(a, sizes, axis)[part]",
        "xp.split(a, [sum(sizes[:i + 1]) for i in range(len(sizes) - 1)], axis)[part]",
        "jax.lax.split(a, sizes, axis)[part]",
    ),
    splitting("vsplit", 0, (2, 3)),
    splitting("hsplit", 1, (2, 3)),
    splitting("dsplit", 2, (3, 4)),
    move(
        "unstack",
        arrays(
            ranks=WITH_AXES, most=33, least=1, axis=Drawing.axis, part=lambda d, _: d.pick(0, -1, 1)
        ),
        lambda a, *, axis, part: np.moveaxis(a, axis, 0)[int(part)],
        "torch.unbind(a, axis)[part]",
        "xp.unstack(a, axis=axis)[part]",
        "jax.lax.unstack(a, axis)[part]",
    ),
]
