"""One array's elements in another shape or order."""

from math import prod
from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.lib.array_utils import normalize_axis_tuple

from difffuzz.catalogue.indexing.declare import is_int, method, move, rarely
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    MATRICES,
    WITH_AXES,
    Drawing,
    arrays,
    drawing,
    perhaps_axes,
    with_side,
)
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import check_size, need

TWO_AXES = arrays(ranks=WITH_AXES, axis1=Drawing.axis, axis2=Drawing.axis)
A_PLANE = arrays(ranks=MATRICES, axes=lambda d, shape: d.axes(shape, 2))
SHIFTED = arrays(ranks=WITH_AXES, axes=perhaps_axes)
ORDERS = {"order": ("F", "C")}


@drawing
def with_new_shape(d: Drawing) -> Drawn:
    shape = d.shape()
    permuted = rarely(d, axes=tuple(d.draw(st.permutations(range(len(shape))))))
    options = {"shape": shapes.draw_reshaped(d.draw, shape), **(permuted or rarely(d, copy=True))}
    return [d.array(shape)], options


@drawing
def with_unit_axes(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axes(shape) if d.sometimes() else d.axis(shape)
    for each in () if d.sometimes() else normalize_axis_tuple(axis, len(shape)):
        shape = with_side(shape, each, 1)
    return [d.array(shape)], d.some(axis=axis)


def new_axes(d: Drawing, shape: Shape) -> int | Shape:
    return d.axes((*shape, 1, 1), 2) if d.sometimes() else d.axis((*shape, 1))


@drawing
def with_moves(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    count = d.integer(1, len(shape)) if d.flip() else 0
    ends = {name: d.axes(shape, count) if count else d.axis(shape) for name in ("axis1", "axis2")}
    return [d.array(shape)], ends


@drawing
def with_shifts(d: Drawing) -> Drawn:
    """An axis may come twice."""
    shape = d.shape(WITH_AXES)
    if d.flip():
        return [d.array(shape)], {"shift": d.integer(-9, 9), **d.some(axis=d.axis(shape))}
    axes = tuple(d.axis(shape) for _ in range(d.integer(1, 3)))
    return [d.array(shape)], {"shift": d.integers(len(axes), -9, 9), "axis": axes}


@drawing
def with_larger_shape(d: Drawing) -> Drawn:
    shape = d.shape()
    return [d.array(tuple(1 if d.flip() else x for x in shape[d.integer(0, 1) :]))], {
        "shape": shape
    }


@drawing
def in_blocks(d: Drawing) -> Drawn:
    factor = d.pick(2, 1, 3)
    batch, channels, rows, columns = d.shape([4], most=0, least=1)
    return [d.array((batch, channels * factor**2, rows, columns))], {"factor": factor}


def reshape(
    a: Array, *, shape: Shape, order: Any = "C", axes: Shape | None = None, copy: bool = False
) -> Array:
    """With `axes`, those are permuted first."""
    need(np.min(shape, initial=0) >= -1, "a side is negative")
    need(axes is None or min(axes, default=0) >= 0, "an axis is negative")
    return (a if axes is None else a.transpose(axes)).reshape(shape, order=order)


def gives_every_side(case: Case) -> bool:
    return bool(np.min(case.options["shape"], initial=0) >= 0)


def squeeze(a: Array, *, axis: int | Shape | None = None) -> Array:
    """torch leaves an axis that is longer, and the others refuse it."""
    need(axis != () and a.ndim, "there is no axis to drop")
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    return a.squeeze(tuple(each for each in axes if a.shape[each] == 1))


def roll(a: Array, *, shift: Any, axis: Any = None) -> Array:
    need(np.shape(shift) == np.shape(axis) and shift != (), "the shifts do not match the axes")
    return np.roll(a, shift, axis)


def reverse_axes(a: Array) -> Array:
    need(a.ndim <= 2, "torch transposes no more than a matrix so")
    return a.T


def broadcast_to(a: Array, *, shape: Shape) -> Array:
    return np.broadcast_to(a, tuple(shape))


def tile(a: Array, *, reps: Shape) -> Array:
    check_size(a.size * prod(reps))
    return np.tile(a, tuple(reps))


def pixel_shuffle(a: Array, *, factor: int) -> Array:
    need(factor > 0, "the factor is not positive")
    batch, channels, rows, columns = a.shape
    blocks = a.reshape(batch, channels // factor**2, factor, factor, rows, columns)
    return blocks.transpose(0, 1, 4, 2, 5, 3).reshape(batch, -1, rows * factor, columns * factor)


def shifting(name: str) -> Any:
    def shifted(a: Array, *, axes: int | Shape | None = None) -> Array:
        need(a.ndim and axes != (), "there is no axis to shift")
        return np.asarray(getattr(np.fft, name)(a, axes))

    others = (f"{module}.fft.{name}(a, axes=axes)" for module in ("xp", "scipy"))
    return move(name, SHIFTED, shifted, f"torch.fft.{name}(a, dim=axes)", *others)


OPS = [
    move("atleast_1d", arrays(), lambda a: np.atleast_1d(a)),
    move("atleast_2d", arrays(), lambda a: np.atleast_2d(a)),
    move("atleast_3d", arrays(), lambda a: np.atleast_3d(a)),
    move(
        "ravel",
        arrays(),
        lambda a, *, order="C": a.ravel(order),
        "torch.ravel",
        "torch.flatten",
        "xp.ravel(a, order=order)",
        choices=ORDERS,
    ),
    move(
        "reshape",
        with_new_shape,
        reshape,
        "torch.reshape(a, shape)",
        "xp.reshape(a, shape, order=order, copy=copy)",
        spelled("jax.lax.reshape(a, shape, dimensions=axes)", takes=gives_every_side),
        "torch.view_copy(a, shape)",
        method("a.view(shape)"),
        method("a.view_as(torch.zeros(shape))", takes=gives_every_side),
        method("a.reshape_as(torch.zeros(shape))", takes=gives_every_side),
        method("a.resize(*shape)", takes=gives_every_side),
        method("a.resize_as(torch.zeros(shape))", takes=gives_every_side),
        choices=ORDERS,
    ),
    move(
        "squeeze",
        with_unit_axes,
        squeeze,
        "torch.squeeze(a, dim=axis)",
        "xp.squeeze(a, axis=axis)",
        spelled("jax.lax.squeeze(a, [axis])", takes=is_int("axis")),
        "torch.squeeze_copy(a, dim=axis)",
    ),
    move(
        "expand_dims",
        arrays(axis=new_axes),
        lambda a, *, axis: np.expand_dims(a, axis),
        spelled("torch.unsqueeze(a, axis)", takes=is_int("axis")),
        "xp.expand_dims(a, axis)",
        spelled("jax.lax.expand_dims(a, [axis])", takes=is_int("axis")),
        spelled("torch.unsqueeze_copy(a, axis)", takes=is_int("axis")),
    ),
    move(
        "broadcast_to",
        with_larger_shape,
        broadcast_to,
        "torch.broadcast_to(a, shape)",
        "xp.broadcast_to(a, shape)",
        method("a.expand_as(torch.zeros(shape))"),
    ),
    move(
        "swapaxes",
        TWO_AXES,
        lambda a, *, axis1, axis2: np.swapaxes(a, axis1, axis2),
        "torch.transpose(a, axis1, axis2)",
        "xp.swapaxes(a, axis1, axis2)",
        "torch.transpose_copy(a, axis1, axis2)",
    ),
    move(
        "matrix_transpose",
        arrays(ranks=MATRICES),
        lambda a: a.mT,
        "xp.matrix_transpose",
        "xp.linalg.matrix_transpose",
        method("a.mT"),
    ),
    move(
        "reverse_axes",
        arrays(ranks=(2, 2, 2, 2, 1, 0)),
        reverse_axes,
        "torch.t",
        "torch.t_copy",
        method("a.T"),
    ),
    move(
        "rollaxis",
        arrays(
            ranks=(3, 4, 2, 5, 1),
            axis=Drawing.axis,
            start=lambda d, shape: None if d.sometimes() else d.integer(-len(shape), len(shape)),
        ),
        lambda a, *, axis, start=0: np.rollaxis(a, axis, start),
        "xp.rollaxis(a, axis, start=start)",
    ),
    move(
        "moveaxis",
        with_moves,
        lambda a, *, axis1, axis2: np.moveaxis(a, axis1, axis2),
        "torch.movedim(a, axis1, axis2)",
        "xp.moveaxis(a, axis1, axis2)",
    ),
    move(
        "permute",
        arrays(ranks=WITH_AXES, axes=lambda d, shape: d.axes(shape, len(shape))),
        lambda a, *, axes: np.transpose(a, tuple(axes)),
        "torch.permute(a, axes)",
        "xp.permute_dims(a, axes)",
        "torch.permute_copy(a, axes)",
    ),
    move(
        "flip",
        arrays(ranks=WITH_AXES, axes=Drawing.axes),
        lambda a, *, axes: np.flip(a, tuple(axes)),
        "torch.flip(a, axes)",
        "xp.flip(a, axes)",
    ),
    move("fliplr", arrays(ranks=MATRICES), lambda a: np.fliplr(a)),
    move("flipud", arrays(ranks=WITH_AXES), lambda a: np.flipud(a)),
    move(
        "roll",
        with_shifts,
        roll,
        "torch.roll(a, shift, dims=axis)",
        "xp.roll(a, shift, axis=axis)",
    ),
    move(
        "rot90",
        A_PLANE,
        lambda a, *, k, axes: np.rot90(a, k, axes),
        "torch.rot90(a, k, axes)",
        "xp.rot90(a, k, axes)",
        choices={"k": (1, 2, 3, 0, -1, 5)},
    ),
    shifting("fftshift"),
    shifting("ifftshift"),
    move(
        "tile",
        arrays(most=33, reps=lambda d, _: d.integers(d.integer(1, 4), int(not d.sometimes()), 3)),
        tile,
        "torch.tile(a, reps)",
        "xp.tile(a, reps)",
        method(
            "a.repeat(reps)",
            takes=lambda case: np.size(case.options["reps"]) >= len(case.operands[0].shape),
        ),
        spelled(
            "jax.lax.tile(a, reps)",
            takes=lambda case: of_ranks(np.size(case.options["reps"]))(case),
        ),
    ),
    move("pixel_shuffle", in_blocks, pixel_shuffle, "F.pixel_shuffle(a, factor)"),
]
