"""One array made into several. `part` picks one of them."""

from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import move
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing, with_side
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op


def in_sections(axis: int | None, ranks: Shape, *, evenly: bool) -> Arguments:
    """`sections` is how many, or else where to cut. With no `axis`, that is an option."""

    def draw(d: Drawing) -> Drawn:
        shape, count = d.shape(ranks, 129), d.integer(1, 4)
        chosen = d.axis(shape) if axis is None else min(axis, len(shape) - 1)
        options = {"part": d.integer(-1, count - 1), **({"axis": chosen} if axis is None else {})}
        if count > 1 and d.flip():
            cuts = tuple(sorted(d.integers(count - 1, 0, shape[chosen])))
            return [d.array(shape)], {"sections": cuts, **options}
        shape = with_side(shape, chosen, shape[chosen] * count) if evenly else shape
        return [d.array(shape)], {"sections": count, **options}

    return drawing(draw)


def check_sections(sections: int | Shape) -> None:
    if isinstance(sections, int):
        need(0 < sections <= 8, "too many or too few sections")
    else:
        need(sections and (np.diff((0, *sections)) >= 0).all(), "the cuts are not in order")


def splitting(name: str, axis: int, ranks: Shape) -> Op:
    def split(a: Array, *, sections: int | Shape, part: int) -> Any:
        check_sections(sections)
        return getattr(np, name)(a, sections)[part]

    apis = (f"{module}.{name}(a, sections)[part]" for module in ("torch", "xp"))
    return move(name, in_sections(axis, ranks, evenly=True), split, *apis)


def array_split(a: Array, *, sections: int | Shape, axis: int, part: int) -> Any:
    check_sections(sections)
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


def in_pieces(option: str) -> Arguments:
    """The last part tells how many there are, and may be shorter."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(WITH_AXES, 65)
        axis = d.axis(shape)
        options = {option: d.integer(1, 5), "axis": axis, "part": d.pick(0, -1, 1, -2, 2)}
        return [d.array(with_side(shape, axis, d.integer(1, 13)))], options

    return drawing(draw)


def split_every(a: Array, *, size: int, axis: int, part: int) -> Any:
    need(size > 0 and a.shape[axis], "there is nothing to split")
    return np.split(a, range(size, a.shape[axis], size), axis)[part]


def chunk(a: Array, *, chunks: int, axis: int, part: int) -> Any:
    return split_every(a, size=-(-a.shape[axis] // max(chunks, 0)), axis=axis, part=part)


OPS = [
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
        *(
            f"torch.{name}(a, sizes, axis)[part]"
            for name in ("split_with_sizes", "split_with_sizes_copy", "unsafe_split_with_sizes")
        ),
    ),
    move(
        "split_every",
        in_pieces("size"),
        split_every,
        *(f"torch.{name}(a, size, axis)[part]" for name in ("split", "split_copy", "unsafe_split")),
    ),
    move(
        "chunk",
        in_pieces("chunks"),
        chunk,
        *(f"torch.{name}(a, chunks, axis)[part]" for name in ("chunk", "unsafe_chunk")),
    ),
    splitting("vsplit", 0, (2, 3)),
    splitting("hsplit", 1, (2, 3, 1)),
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
        "torch.unbind_copy(a, axis)[part]",
    ),
]
