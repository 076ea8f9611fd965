"""Traces, cross products and Vandermonde matrices."""

from typing import Any

import numpy as np

from difffuzz.catalogue.linalg.declare import converts_floats
from difffuzz.catalogue.linalg.products import IN_STEPS, products
from difffuzz.exact.number import Number
from difffuzz.exact.terms import product, running_total
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import MATRICES, WITH_AXES, Drawing, drawing, with_side
from difffuzz.model.dtypes import Array
from difffuzz.ops import gathers
from difffuzz.ops.api import of_ranks, spelled
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import ResultDtype


def crossed(a: Array, b: Array, *, axis: int) -> Gathered:
    need(a.ndim == b.ndim and a.shape[axis] == b.shape[axis] == 3, "the vectors are not of three")
    return gathers.broadcast(*(np.roll(x, -step, axis) for x in (a, b) for step in (1, 2)))


def crossed_by_axes(
    a: Array, b: Array, *, axisa: int = -1, axisb: int = -1, axisc: int = -1
) -> Gathered:
    a, b = np.moveaxis(a, axisa, -1), np.moveaxis(b, axisb, -1)
    need(a.shape[-1] == b.shape[-1], "the vectors differ in length")
    pieces = crossed(*np.broadcast_arrays(a, b), axis=-1).pieces
    return gathers.broadcast(*(np.moveaxis(x, -1, axisc) for x in pieces))


def cross(a1: Number, a2: Number, b1: Number, b2: Number) -> Number:
    return a1 * b2 - a2 * b1


def diagonal(a: Array, *, k: int = 0, axis1: int = -2, axis2: int = -1) -> Gathered:
    return gathers.reduction(np.diagonal(a, k, axis1, axis2), axis=-1)


def powers(a: Array, *, columns: int | None = None, decreasing: bool = False) -> Gathered:
    need(a.ndim and a.shape[-1] > 1, "it is not a vector")
    count = a.shape[-1] if columns is None else columns
    piece = np.broadcast_to(a[..., None], (*a.shape, count))
    return Gathered(
        piece.shape, [piece], lambda at: (count - 1 - at[-1] if decreasing else at[-1],)
    )


def power(exponent: int, x: Number) -> Any:
    return product(np.array([x] * exponent, object))


@drawing
def with_two_axes(d: Drawing) -> Drawn:
    shape = d.shape(MATRICES)
    axes = zip(("axis1", "axis2"), d.axes(shape, 2), strict=True)
    return [d.array(shape)], dict(axes) if d.sometimes() else {}


@drawing
def in_threes(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 129)
    axis = d.axis(shape)
    other = tuple(1 if d.sometimes() else side for side in shape)
    return [d.array(with_side(x, axis, 3)) for x in (shape, other)], {"axis": axis}


@drawing
def in_threes_by_axes(d: Drawing) -> Drawn:
    batch = d.shape([1, 2, 2], most=0)
    operands, options = [], {"axisc": d.axis((*batch, 3))}
    for name, others in (("axisa", batch), ("axisb", d.broadcastable(batch))):
        options[name] = d.axis((*others, 3))
        place = options[name] % (len(others) + 1)
        operands.append(d.array((*others[:place], 3, *others[place:])))
    return operands, {name: axis for name, axis in options.items() if axis != -1}


@drawing
def with_columns(d: Drawing) -> Drawn:
    shape = d.shape([1, 1, 1, 2], 17, least=2)
    return [d.array(shape)], d.some(columns=d.pick(3, 2, 5, 8, 1, 0))


OPS = [
    products(
        "trace",
        running_total,
        spelled("torch.trace", takes=of_ranks(2)),
        "xp.trace(a, k, axis1, axis2, dtype=dtype)",
        "xp.linalg.trace(a, offset=k, dtype=dtype)",
        arguments=with_two_axes,
        gather=diagonal,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        choices={"k": (1, -1, 7), "dtype": ("float64", "float32")},
        requires=converts_floats,
        **IN_STEPS,
    ),
    products(
        "cross",
        cross,
        "torch.linalg.cross(a, b, dim=axis)",
        "xp.cross(a, b, axis=axis)",
        "xp.linalg.cross(a, b, axis=axis)",
        arguments=in_threes,
        gather=crossed,
        **IN_STEPS,
    ),
    products(
        "cross_by_axes",
        cross,
        "xp.cross(a, b, axisa=axisa, axisb=axisb, axisc=axisc)",
        arguments=in_threes_by_axes,
        gather=crossed_by_axes,
        **IN_STEPS,
    ),
    products(
        "vander",
        power,
        "torch.linalg.vander(a, N=columns)",
        spelled("xp.vander(a, N=columns, increasing=not decreasing)", takes=of_ranks(1)),
        spelled("torch.vander(a, N=columns, increasing=not decreasing)", takes=of_ranks(1)),
        arguments=with_columns,
        gather=powers,
        result_dtype=ResultDtype.UNRULED,
        choices={"decreasing": (True,)},
        **IN_STEPS,
    ),
]
