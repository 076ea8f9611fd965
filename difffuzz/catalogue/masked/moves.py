"""Ops that only move elements about. A mask moves with its numbers."""

from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import masked
from difffuzz.catalogue.masked.drawing import masked_array, one_array
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import (
    ANY_RANK,
    MATRICES,
    WITH_AXES,
    Drawing,
    drawing,
    perhaps_axis,
    with_side,
)
from difffuzz.generate.shapes import draw_reshaped
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import NOTHING, Gathered, check_size, moving, need
from difffuzz.ops.op import Op, unchanged

ORDERS = {"order": ("C", "F")}
OFFSETS = (1, -1, 2, -2)
ANY_ARRAY = one_array(least=0)


def move(name: str, arguments: Arguments, function: Any, *calls: str, **details: Any) -> Op:
    return masked(name, arguments, moving(function), unchanged, *calls, **details)


def at_least(rank: int) -> Op:
    name = f"atleast_{rank}d"
    arguments = one_array([0, 1, 1, 2, 2, 3])
    return move(name, arguments, lambda a: getattr(np, name)(a), f"ma.{name}(x)")


def reshape(a: Array, *, shape: Shape, order: str = "C") -> Array:
    need(min(shape, default=0) >= -1, "a side is negative")
    return a.reshape(shape, order=order)  # type: ignore[call-overload,no-any-return]


def resize(a: Array, *, shape: Shape) -> Array:
    need(a.size, "there is nothing to repeat")
    check_size(prod(shape))
    return np.resize(a, shape)


def repeat(a: Array, *, repeats: int | Shape, axis: int | None = None) -> Array:
    check_size(a.size * int(np.max(repeats, initial=0)))
    return np.repeat(a, repeats, axis)


@drawing
def with_repeats(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 33, least=1)
    axis = perhaps_axis(d, shape)
    each = d.rng().integers(0, 4, prod(shape) if axis is None else shape[axis])
    options = {"repeats": tuple(each.tolist()) if d.flip() else d.integer(1, 3)}
    return masked_array(d, shape), options | ({} if axis is None else {"axis": axis})


@drawing
def with_sides_of_one(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES)
    axis = d.axis(shape)
    return masked_array(d, with_side(shape, axis, 1)), d.some(axis=axis)


@drawing
def with_cuts(d: Drawing) -> Drawn:
    shape, count = d.shape([1, 2, 2, 3], least=1), d.integer(1, 3)
    shape = with_side(shape, min(len(shape) - 1, 1), side := count * d.integer(1, 3))
    cuts = tuple(sorted(d.integers(count, 0, side))) if d.sometimes() else count
    return masked_array(d, shape), {"cuts": cuts, "piece": d.integer(0, count - 1)}


def hsplit(a: Array, *, cuts: int | Shape, piece: int) -> Array:
    check_size(int(np.max(cuts, initial=0)))
    return np.hsplit(a, cuts)[piece]


@drawing
def with_diagonals(d: Drawing) -> Drawn:
    shape = d.shape(MATRICES, least=2)
    first, second = d.axes(shape, 2)
    return masked_array(d, shape), {"axis1": first, "axis2": second} if d.flip() else {}


def diagonal(a: Array, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    return np.diagonal(a, offset, axis1, axis2)


def laying_out(name: str) -> Op:
    """The zeros beside the diagonal are not masked."""

    def gather(a: Array, *, k: int = 0) -> Gathered:
        check_size(a.size**2 if name == "diagflat" or a.ndim == 1 else 0)
        shifted = getattr(np, name)(a + 2, k)
        positions = np.maximum(shifted - 2, NOTHING)
        return Gathered(shifted.shape, [positions], lambda at: (not shifted[at],))

    def formula(is_beside: bool, x: Any) -> Any:
        return 0 if is_beside else x

    arguments = one_array([1, 2], 17)
    return masked(name, arguments, gather, formula, f"ma.{name}(x, k=k)", choices={"k": OFFSETS})


OPS = [
    *map(at_least, (1, 2, 3)),
    move(
        "ravel",
        ANY_ARRAY,
        lambda a, *, order="C": a.ravel(order),
        "ma.ravel(x, order=order)",
        choices=ORDERS,
    ),
    move(
        "reshape",
        one_array(shape=lambda d, shape: draw_reshaped(d.draw, shape)),
        reshape,
        "ma.reshape(x, shape, order=order)",
        choices=ORDERS,
    ),
    move("resize", one_array(shape=lambda d, _: d.shape(WITH_AXES)), resize, "ma.resize(x, shape)"),
    move(
        "transpose",
        one_array(WITH_AXES, axes=lambda d, shape: d.axes(shape, len(shape)) if d.flip() else None),
        lambda a, *, axes=None: np.transpose(a, axes),
        "ma.transpose(x, axes=axes)",
    ),
    move(
        "swapaxes",
        one_array(MATRICES, axis1=Drawing.axis, axis2=Drawing.axis),
        lambda a, *, axis1, axis2: np.swapaxes(a, axis1, axis2),
        "ma.swapaxes(x, axis1, axis2)",
    ),
    move(
        "expand_dims",
        one_array(ANY_RANK, axis=lambda d, shape: d.axis((*shape, 1))),
        lambda a, *, axis: np.expand_dims(a, axis),
        "ma.expand_dims(x, axis)",
    ),
    move(
        "squeeze",
        with_sides_of_one,
        lambda a, *, axis=None: np.squeeze(a, axis),
        "ma.squeeze(x, axis=axis)",
    ),
    move("repeat", with_repeats, repeat, "ma.repeat(x, repeats, axis=axis)"),
    move("hsplit", with_cuts, hsplit, "ma.hsplit(x, cuts)[piece]"),
    move(
        "diagonal",
        with_diagonals,
        diagonal,
        "ma.diagonal(x, offset=offset, axis1=axis1, axis2=axis2)",
        choices={"offset": OFFSETS},
    ),
    laying_out("diag"),
    laying_out("diagflat"),
]
