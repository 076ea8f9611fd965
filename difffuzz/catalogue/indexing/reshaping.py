"""One array's elements in another shape or order."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.indexing.declare import indexing, move
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate import shapes
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import (
    MATRICES,
    WITH_AXES,
    Drawing,
    arrays,
    drawing,
    perhaps_axes,
    perhaps_axis,
    with_side,
)
from difffuzz.model.dtypes import ORDERED, Array, Shape, integer_range, kind
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import check_size, need

TWO_AXES = arrays(ranks=WITH_AXES, axis1=Drawing.axis, axis2=Drawing.axis)
A_PLANE = arrays(ranks=MATRICES, axes=lambda d, shape: d.axes(shape, 2))
SHIFTED = arrays(ranks=WITH_AXES, axes=perhaps_axes)


@drawing
def with_unit_axis(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    return [d.array(with_side(shape, axis, 1))], d.some(axis=axis)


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


def reshape(a: Array, *, shape: Shape) -> Array:
    return gathers.reshaped(a, shape=shape).pieces[0]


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


def astype(x: Number, *, dtype: str) -> Any:
    if kind(dtype) == "bool":
        return bool(x.plain)
    if kind(dtype) != "integer" or isinstance(x.plain, int):
        return x
    low, high = integer_range(dtype)
    if not (x.is_finite and low - 1 < x.plain < high + 1):
        raise Unspecified("a number that the integer dtype cannot hold")
    return int(x.plain)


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
    move("ravel", arrays(), lambda a: a.ravel(), "torch.ravel", "torch.flatten", "xp.ravel"),
    move(
        "reshape",
        arrays(shape=lambda d, shape: shapes.draw_reshaped(d.draw, shape)),
        reshape,
        "torch.reshape(a, shape)",
        "xp.reshape(a, shape)",
        spelled("jax.lax.reshape(a, shape)", takes=lambda case: "-" not in str(case.options)),
    ),
    move(
        "squeeze",
        with_unit_axis,
        lambda a, *, axis=None: np.squeeze(a, axis),
        "torch.squeeze(a, dim=axis)",
        "xp.squeeze(a, axis=axis)",
        spelled("jax.lax.squeeze(a, [axis])", takes=lambda case: "axis" in case.options),
    ),
    move(
        "expand_dims",
        arrays(axis=lambda d, shape: d.axis((*shape, 1))),
        lambda a, *, axis: np.expand_dims(a, int(axis)),
        "torch.unsqueeze(a, axis)",
        "xp.expand_dims(a, axis)",
        "jax.lax.expand_dims(a, [axis])",
    ),
    move(
        "broadcast_to",
        with_larger_shape,
        broadcast_to,
        "torch.broadcast_to(a, shape)",
        "xp.broadcast_to(a, shape)",
    ),
    move(
        "swapaxes",
        TWO_AXES,
        lambda a, *, axis1, axis2: np.swapaxes(a, axis1, axis2),
        "torch.transpose(a, axis1, axis2)",
        "xp.swapaxes(a, axis1, axis2)",
    ),
    move(
        "matrix_transpose",
        arrays(ranks=MATRICES),
        lambda a: a.mT,
        "xp.matrix_transpose",
        "xp.linalg.matrix_transpose",
    ),
    move(
        "moveaxis",
        TWO_AXES,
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
        arrays(ranks=WITH_AXES, shift=lambda d, _: d.integer(-9, 9), axis=perhaps_axis),
        lambda a, *, shift, axis=None: np.roll(a, int(shift), axis),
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
        arrays(most=65, reps=lambda d, _: d.integers(d.integer(1, 3), 0, 3)),
        tile,
        "torch.tile(a, reps)",
        "xp.tile(a, reps)",
        spelled(
            "jax.lax.tile(a, reps)",
            takes=lambda case: of_ranks(np.size(case.options["reps"]))(case),
        ),
    ),
    move("pixel_shuffle", in_blocks, pixel_shuffle, "F.pixel_shuffle(a, factor)"),
    indexing(
        "astype",
        astype,
        spelled("a.to(dtype)", path="torch.Tensor.to"),
        "xp.astype(a, dtype)",
        arguments=arrays(),
        gather=gathers.broadcast,
        dtypes=ORDERED,
        choices={"dtype": ORDERED},
        differentiable=False,
    ),
]
