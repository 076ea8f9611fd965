"""Reading by indices. They are in range, where all libraries agree, unless there is a `mode`."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import (
    check_range,
    has_no_negative_index,
    indexing,
    move,
    rarely,
)
from difffuzz.exact.number import Number
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import NUMBERS, Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import NOTHING, Indices, check_size, moving, need, wrappable


def indices_into(d: Drawing, shape: Shape, side: int) -> Index:
    return d.index(shape, side, -side if d.sometimes() else 0)


def in_range(indices: Array, side: int, mode: str) -> Array:
    """Where NumPy's modes take indices that lie outside. In any other, those become NOTHING."""
    check_range(indices, 2**20, -(2**20))
    need(side, "there is nothing to index")
    if mode == "clip":
        return np.asarray(indices.clip(0, side - 1))
    is_inside = (-side <= indices) & (indices < side)
    need(mode != "raise" or is_inside.all(), "an index is out of range")
    return np.where(is_inside | (mode == "wrap"), indices % side, NOTHING)


def has_mode(*modes: str) -> Any:
    return lambda case: case.options["mode"] in modes


@drawing
def flat_indices(d: Drawing) -> Drawn:
    a = d.array(d.shape(least=1))
    return [a, d.index(d.shape(most=65), a.size, -a.size if d.flip() else 0)], {}


def take(a: Array, b: Indices) -> Any:
    check_range(b, a.size, -a.size)
    return np.take(a, b)


@drawing
def along_an_axis(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129, least=1)
    axis = d.axis(shape)
    if d.sometimes():
        rising = np.flatnonzero(d.rng().random(shape[axis]) < 0.7)
        return [d.array(shape), Index(rising)], {"axis": axis, "are_rising": True}
    index = indices_into(d, d.shape([1, 1, 1, 1, 2, 0], 33), shape[axis])
    return [d.array(shape), index], {"axis": axis}


def index_select(a: Array, b: Indices, *, axis: int, are_rising: bool = False) -> Any:
    check_range(b, a.shape[axis], -a.shape[axis])
    need(not are_rising or (np.diff(b.ravel(), prepend=-1) > 0).all(), "the indices do not rise")
    check_size(a.size * b.size // max(a.shape[axis], 1))
    return np.take(a, b, axis)


def is_plain_vector(case: Case) -> bool:
    return len(case.operands[1].shape) == 1 and has_no_negative_index(case)


@drawing
def past_the_ends(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65, least=1)
    axis = d.axis(shape)
    options = d.some(axis=axis)
    reach = 2 * (shape[axis] if options else prod(shape)) + 1
    return [d.array(shape), d.index(d.shape([1, 1, 2, 0], 17), reach, -reach)], options


def take_outside(a: Array, b: Indices, *, mode: str, axis: int | None = None) -> Any:
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    check_size(a.size * b.size)
    return np.take(with_nothing_last(a, axis), in_range(b, a.shape[axis], mode), axis)


def with_nothing_last(a: Array, axis: int) -> Array:
    """So that the index NOTHING reads NOTHING."""
    return np.append(a, np.full(with_side(a.shape, axis, 1), NOTHING), axis)


def filled_in(x: Number, *, value: int) -> Any:
    return x if x.stored else value


def embedding(a: Array, b: Indices) -> Any:
    check_range(b, len(a))
    need(a.ndim == 2, "the table is not a matrix")
    check_size(b.size * a.shape[1])
    return a[b]


@drawing
def in_line(d: Drawing) -> Drawn:
    """Along the other axes, either may broadcast."""
    shape = d.shape(WITH_AXES, 129, least=1)
    axis = d.axis(shape)
    own, others = (
        tuple(1 if d.flip() else x for x in shape) if d.sometimes() else shape for _ in range(2)
    )
    index = indices_into(d, with_side(others, axis, d.side(0)), shape[axis])
    return [d.array(with_side(own, axis, shape[axis])), index], {"axis": axis}


def take_along_axis(a: Array, b: Indices, *, axis: int) -> Array:
    check_range(b, a.shape[axis], -a.shape[axis])
    check_size(prod(map(max, a.shape, b.shape)))
    return np.take_along_axis(a, b, axis)


def is_aligned(case: Case) -> bool:
    a, b = (x.shape for x in case.operands[:2])
    axis: Any = case.options["axis"]
    return with_side(a, axis, 0) == with_side(b, axis, 0) and has_no_negative_index(case)


@drawing
def in_line_past_the_ends(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65, least=1)
    axis = d.axis(shape)
    index = d.index(with_side(shape, axis, d.side()), 2 * shape[axis], -2 * shape[axis])
    return [d.array(shape), index], {"axis": axis, **rarely(d, wraps=False)}


def take_along_axis_outside(
    a: Array, b: Indices, *, axis: int, mode: str, wraps: bool = True
) -> Array:
    """Unless it `wraps`, a negative index is outside too."""
    side = a.shape[axis]
    b = np.where(b < 0, b + side, b) if wraps else b
    places = in_range(np.where(b < 0, -side - 1, b), side, mode)
    return take_along_axis(with_nothing_last(a, axis), places, axis=axis)


def within(d: Drawing, shape: Shape, axis: int) -> Shape:
    """A shape for torch's indices: no larger than the array's, except along the axis."""
    sides = tuple(d.integer(1, side) for side in shape) if d.flip() else shape
    return with_side(sides, axis, d.side(0))


@drawing
def into_a_corner(d: Drawing) -> Drawn:
    shape = d.shape((2, 2, 3, 4, 1), 129, least=1)
    axis = d.axis(shape)
    return [d.array(shape), d.index(within(d, shape, axis), shape[axis])], {"axis": axis}


def corner(a: Array, shape: Shape) -> Any:
    need(len(shape) == a.ndim and np.less_equal(shape, a.shape).all(), "the indices do not fit")
    return a[tuple(map(slice, shape))]


def gather_corner(a: Array, b: Indices, *, axis: int) -> Array:
    check_range(b, a.shape[axis])
    return np.take_along_axis(corner(a, with_side(b.shape, axis, a.shape[axis])), b, axis)


@drawing
def with_choices(d: Drawing) -> Drawn:
    shape, mode = d.shape(most=129), d.pick("raise", "wrap", "clip")
    choices = [d.array(shape), *(d.array(d.broadcastable(shape)) for _ in range(2))]
    index = d.index(d.broadcastable(shape), *((3, 0) if mode == "raise" else (8, -5)))
    return [*choices, index], {"mode": mode}


def choose(a: Array, b: Array, c: Array, d: Indices, *, mode: Any = "raise") -> Any:
    return np.choose(wrappable(d), [a, b, c], mode=mode)


@drawing
def with_stretch(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    length = d.integer(min(shape[axis], int(not d.sometimes())), shape[axis])
    start = d.integer(0, shape[axis] - length)
    start -= shape[axis] if start < shape[axis] and d.sometimes() else 0
    return [d.array(shape)], {"axis": axis, "start": start, "length": length}


def narrow(a: Array, *, axis: int, start: int, length: int) -> Any:
    start += a.shape[axis] if start < 0 else 0
    need(0 <= start <= start + length <= a.shape[axis], "the stretch is out of range")
    return np.take(a, np.arange(start, start + length), axis)


@drawing
def with_repeats(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    axis = d.axis(shape)
    options = {} if d.sometimes() else {"axis": axis}
    side = shape[axis] if options else prod(shape)
    counts = d.index(d.pick((), (side,), (side,), (1,)), 4)
    total = int(np.broadcast_to(counts.values, side).sum())
    return [d.array(shape), counts], options | rarely(d, total=total + d.pick(0, 0, -1, -3))


def repeat(a: Array, b: Indices, *, axis: int | None = None, total: int | None = None) -> Any:
    """JAX cuts the result to the `total`, and torch refuses any but the true one."""
    check_range(b, 8)
    result = np.repeat(a, b, axis)
    return result if total is None else narrow(result, axis=axis or 0, start=0, length=total)


_START = "(start + shapes[0][axis] if start < 0 else start)"

OPS = [
    move("take", flat_indices, take),
    move(
        "index_select",
        along_an_axis,
        index_select,
        spelled("torch.index_select(a, axis, b)", implies="are_rising", takes=is_plain_vector),
        "jax.numpy.take(a, b, axis, unique_indices=are_rising, indices_are_sorted=are_rising)",
        spelled("numpy.take(a, b, axis)", implies="are_rising"),
    ),
    indexing(
        "take_outside",
        filled_in,
        "jax.numpy.take(a, b, axis=axis, mode=mode, fill_value=value)",
        spelled(
            "numpy.take(a, b, axis=axis, mode=mode)",
            implies="value",
            takes=has_mode("clip", "wrap"),
        ),
        Api(
            "jax.Array.at",
            template='a.ravel().at[b].get(mode="fill", fill_value=value)',
            options={"mode": None},
            takes=has_mode("fill"),
        ),
        arguments=past_the_ends,
        gather=moving(take_outside),
        dtypes=NUMBERS,
        choices={"mode": ("clip", "wrap", "fill"), "value": (3, 0)},
    ),
    move(
        "embedding",
        drawing(
            lambda d: ([d.array((rows := d.side(), d.side())), d.index(d.shape(most=33), rows)], {})
        ),
        embedding,
        "F.embedding(b, a)",
    ),
    move(
        "take_along_axis",
        in_line,
        take_along_axis,
        "torch.take_along_dim(a, b, axis)",
        spelled("torch.gather(a, axis, b)", takes=is_aligned),
        "xp.take_along_axis(a, b, axis)",
    ),
    indexing(
        "take_along_axis_outside",
        filled_in,
        "jax.numpy.take_along_axis(a, b, axis, mode, value, wrap_negative_indices=wraps)",
        arguments=in_line_past_the_ends,
        gather=moving(take_along_axis_outside),
        dtypes=NUMBERS,
        choices={"mode": ("clip", "fill"), "value": (3, 0)},
    ),
    move("gather_corner", into_a_corner, gather_corner, "torch.gather(a, axis, b)"),
    move(
        "choose",
        with_choices,
        choose,
        "xp.choose(d, [a, b, c], mode=mode)",
        choices={"mode": ("raise", "wrap", "clip")},
    ),
    move(
        "narrow",
        with_stretch,
        narrow,
        "torch.narrow(a, axis, start, length)",
        f"jax.lax.slice_in_dim(a, {_START}, {_START} + length, axis=axis)",
        "torch.narrow_copy(a, axis, start, length)",
    ),
    move(
        "repeat",
        with_repeats,
        repeat,
        "torch.repeat_interleave(a, b, dim=axis, output_size=total)",
        "jax.numpy.repeat(a, b, axis=axis, total_repeat_length=total)",
        "numpy.repeat(a, b, axis=axis)",
    ),
]
