"""The slices of `jax.lax`. A dynamic one moves its start until all of it is in range."""

from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import move
from difffuzz.catalogue.lax_arguments import check_axes, draw_starts, shuffled
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing, with_side
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.model.options import Option
from difffuzz.ops.gathers import Indices, check_size, need

NEGATIVE = "allow_negative_indices=from_end"
SQUEEZING = {"keepdims": (False,)}


def roomy(d: Drawing) -> Shape:
    shape = d.shape((2, 1, 2, 3), 129, least=1)
    return shape if shape == d.scope.shape else tuple(side + d.integer(0, 3) for side in shape)


@drawing
def with_box(d: Drawing) -> Drawn:
    shape = roomy(d)
    starts = tuple(d.integer(0, side // 2) for side in shape)
    stops = tuple(side - d.integer(0, side // 2) for side in shape)
    steps = d.some(steps=d.integers(len(shape), 1, 3))
    return [d.array(shape)], {"starts": starts, "stops": stops, **steps}


def box(a: Array, *, starts: Shape, stops: Shape, steps: Shape | None = None) -> Array:
    axes = list(zip(starts, stops, steps or (1,) * a.ndim, a.shape, strict=True))
    need(all(0 <= x <= y <= side and step > 0 for x, y, step, side in axes), "it is out of range")
    return a[tuple(slice(*each[:3]) for each in axes)]


@drawing
def with_stretch(d: Drawing) -> Drawn:
    shape = roomy(d)
    side = shape[axis := d.axis(shape)]
    ends = {"start": d.integer(0, side // 2), "stop": side - d.integer(0, side // 2)}
    given = {name: x - side if x < side and d.flip() else x for name, x in ends.items()}
    kept = {name: x for name, x in given.items() if not d.sometimes()}
    return [d.array(shape)], {"axis": axis, **kept, **d.some(step=d.integer(2, 4))}


def stretch(
    a: Array, *, axis: int, start: int | None = None, stop: int | None = None, step: int = 1
) -> Array:
    side = a.shape[axis]
    low, high, _ = slice(start, stop).indices(side)
    need(all(abs(x or 0) <= side for x in (start, stop)), "it is out of range")
    need(low <= high and step > 0, "it runs backward")
    return np.take(a, np.arange(low, high, step), axis)


@drawing
def with_place(d: Drawing) -> Drawn:
    shape = roomy(d)
    axis = d.axis(shape)
    return [d.array(shape)], {"axis": axis, "place": d.integer(-shape[axis], shape[axis] - 1)}


def at_place(a: Array, *, axis: int, place: int, keepdims: bool = True) -> Any:
    return np.take(a, [place] if keepdims else place, axis)


@drawing
def with_points(d: Drawing) -> Drawn:
    shape = roomy(d)
    axes = tuple(sorted(shuffled(d, range(len(shape)))[: d.integer(1, len(shape))]))
    return [d.array(shape), d.index((len(axes), d.side()), 9, -9)], {"dimensions": axes}


def index_take(a: Array, b: Indices, *, dimensions: Shape) -> Any:
    """Each column of `b` is a point, which wraps around."""
    check_axes(dimensions, a.ndim)
    need(b.ndim == 2 and len(b) and a.size, "there are no points")
    check_size(a.size * b.size)
    points = tuple(row % a.shape[axis] for row, axis in zip(b, dimensions, strict=True))
    return np.moveaxis(a, dimensions, range(len(b)))[points]


def dynamic_starts(d: Drawing, shape: Shape, sides: Any) -> tuple[Index, dict[str, Option]]:
    starts = draw_starts(d, shape, -np.array(sides) * d.flip(), sides, may_stray=True)
    is_refusing = (starts.values >= 0).all() and d.flip()
    return starts, {"from_end": False} if is_refusing else {}


def in_every_axis(*, updates: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = roomy(d)
        sizes = tuple(d.integer(1, side) for side in shape)
        starts, options = dynamic_starts(d, (len(shape),), np.subtract(shape, 1))
        if updates:
            return [d.array(shape), starts, d.array(sizes)], options
        return [d.array(shape), starts], {"sizes": sizes, **options}

    return drawing(draw)


def in_one_axis(*, updates: bool, is_thin: bool = False) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        shape = roomy(d)
        side = shape[axis := d.axis(shape)]
        size = 1 if is_thin else d.integer(1, side)
        start, options = dynamic_starts(d, (), side)
        operands, options = [d.array(shape), start], {"axis": axis, **options}
        if not updates:
            return operands, options | ({} if is_thin else {"size": size})
        update = d.array(with_side(shape, axis, size))
        is_squeezed = is_thin and d.flip()
        return [*operands, d.holding(update.values.squeeze(axis if is_squeezed else ()))], options

    return drawing(draw)


def clamped(start: int, size: int, side: int, from_end: bool) -> slice:
    need(0 <= size <= side, "the slice is larger than the array")
    need(from_end or start >= 0, "a negative start has no defined result")
    first = min(max(start + side if start < 0 else start, 0), side - size)
    return slice(first, first + size)


def dynamic_slice(a: Array, b: Indices, *, sizes: Shape, from_end: bool = True) -> Array:
    need(b.ndim == 1 and b.dtype != bool, "the starts are not a vector")
    axes = zip(b.tolist(), sizes, a.shape, strict=True)
    return a[tuple(clamped(*each, from_end) for each in axes)]


def dynamic_stretch(a: Array, b: Indices, *, axis: int, size: int, from_end: bool = True) -> Array:
    need(b.ndim == 0 and b.dtype != bool, "the start is not one number")
    side = a.shape[axis]
    return np.take(a, np.arange(side)[clamped(b.item(), size, side, from_end)], axis)


def dynamic_index(
    a: Array, b: Indices, *, axis: int, keepdims: bool = True, from_end: bool = True
) -> Array:
    thin = dynamic_stretch(a, b, axis=axis, size=1, from_end=from_end)
    return thin if keepdims else thin.squeeze(axis)


def replaced(a: Array, old: Array, new: Array) -> Array:
    """`a` is the first operand, so each of its positions is its own place."""
    need(old.shape == new.shape, "the update does not fit")
    result = a.copy()
    result.put(old, new)
    return result


def dynamic_update(a: Array, b: Indices, c: Array, *, from_end: bool = True) -> Array:
    return replaced(a, dynamic_slice(a, b, sizes=c.shape, from_end=from_end), c)


def update_stretch(a: Array, b: Indices, c: Array, *, axis: int, from_end: bool = True) -> Array:
    return replaced(a, dynamic_stretch(a, b, axis=axis, size=c.shape[axis], from_end=from_end), c)


def update_index(a: Array, b: Indices, c: Array, *, axis: int, from_end: bool = True) -> Array:
    keepdims = a.ndim == c.ndim
    return replaced(a, dynamic_index(a, b, axis=axis, keepdims=keepdims, from_end=from_end), c)


OPS = [
    move("strided_box", with_box, box, "jax.lax.slice(a, starts, stops, strides=steps)"),
    move(
        "slice_in_dim",
        with_stretch,
        stretch,
        "jax.lax.slice_in_dim(a, start, stop, stride=step, axis=axis)",
    ),
    move(
        "index_in_dim",
        with_place,
        at_place,
        "jax.lax.index_in_dim(a, place, axis, keepdims=keepdims)",
        choices=SQUEEZING,
    ),
    move("index_take", with_points, index_take, "jax.lax.index_take(a, b, dimensions)"),
    move(
        "dynamic_slice",
        in_every_axis(updates=False),
        dynamic_slice,
        f"jax.lax.dynamic_slice(a, b, sizes, {NEGATIVE})",
    ),
    move(
        "dynamic_slice_in_dim",
        in_one_axis(updates=False),
        dynamic_stretch,
        f"jax.lax.dynamic_slice_in_dim(a, b, size, axis, {NEGATIVE})",
    ),
    move(
        "dynamic_index_in_dim",
        in_one_axis(updates=False, is_thin=True),
        dynamic_index,
        f"jax.lax.dynamic_index_in_dim(a, b, axis, keepdims=keepdims, {NEGATIVE})",
        choices=SQUEEZING,
    ),
    move(
        "dynamic_update_slice",
        in_every_axis(updates=True),
        dynamic_update,
        f"jax.lax.dynamic_update_slice(a, c, b, {NEGATIVE})",
    ),
    move(
        "dynamic_update_slice_in_dim",
        in_one_axis(updates=True),
        update_stretch,
        f"jax.lax.dynamic_update_slice_in_dim(a, c, b, axis, {NEGATIVE})",
    ),
    move(
        "dynamic_update_index_in_dim",
        in_one_axis(updates=True, is_thin=True),
        update_index,
        f"jax.lax.dynamic_update_index_in_dim(a, c, b, axis, {NEGATIVE})",
    ),
]
