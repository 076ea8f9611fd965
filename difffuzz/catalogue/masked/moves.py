"""Ops that only move elements about. A mask moves with its numbers."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, by_count, masked
from difffuzz.catalogue.masked.drawing import last_array, mask, masked_array, one_array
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
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import NOTHING, Gathered, Indices, check_size, moving, need
from difffuzz.ops.op import Op, unchanged

MODES = {"mode": ("raise", "wrap", "clip")}
ORDERS = {"order": ("C", "F")}
OFFSETS = (1, -1, 2, -2)
ANY_ARRAY = one_array(least=0)
ALL_ARRAYS = by_count("[x]", "[x, y]", "[x, y, z]")


def move(name: str, arguments: Arguments, function: Any, *calls: str, **details: Any) -> Op:
    return masked(name, arguments, moving(function), unchanged, *calls, **details)


def at_least(rank: int) -> Op:
    name = f"atleast_{rank}d"
    arguments = one_array([0, 1, 1, 2, 2, 3])
    return move(name, arguments, lambda a: getattr(np, name)(a), f"ma.{name}(x)")


def parts(ranks: tuple[int, ...], along: Callable[[Drawing, Shape], int | None]) -> Arguments:
    """Two or three arrays, whose sides may differ along one axis."""

    def draw(d: Drawing) -> Drawn:
        shape = d.shape(ranks, 65)
        axis = along(d, shape)
        *shapes, last = (
            shape if axis is None else with_side(shape, axis, d.side(0))
            for _ in range(d.pick(2, 2, 3))
        )
        arrays = [x for each in shapes for x in masked_array(d, each)]
        options = {"axis": axis} if along is Drawing.axis else {}
        return [*arrays, *last_array(d, d.array(last))], options

    return drawing(draw)


def stacking(name: str, axes: dict[int, int | None], *others: str, has_dtype: bool = False) -> Op:
    """`axes` has, for each rank, the one along which the arrays are joined, if they have it."""

    def stack(a: Array, b: Array, c: Array | None = None) -> Any:
        return getattr(np, name)([x for x in (a, b, c) if x is not None])

    calls = (f"ma.{x}({ALL_ARRAYS}, {'dtype=dtype' * has_dtype})" for x in (name, *others))
    arguments = parts(tuple(axes), lambda _, shape: axes[len(shape)])
    return move(name, arguments, stack, *calls, choices=IN_FLOAT64 if has_dtype else {})


def concatenate(a: Array, b: Array, c: Array | None = None, *, axis: int = 0) -> Array:
    return np.concatenate([x for x in (a, b, c) if x is not None], axis)


def stack(a: Array, b: Array, c: Array | None = None, *, axis: int = 0) -> Array:
    return np.stack([x for x in (a, b, c) if x is not None], axis)


@drawing
def with_more(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65)
    options = d.some(axis=d.axis(shape))
    other = with_side(shape, int(options["axis"]), d.side(0)) if options else d.shape(most=65)  # type: ignore[arg-type]
    return [*masked_array(d, shape), *last_array(d, d.array(other))], options


def append(a: Array, b: Array, *, axis: int | None = None) -> Array:
    return np.append(a, b, axis)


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


def draw_places(d: Drawing, shape: Shape, side: int) -> tuple[Index, dict[str, Any]]:
    mode = d.pick(*MODES["mode"])
    reach = side if mode == "raise" else 2 * side + 1
    return d.index(shape, reach, -reach), {"mode": mode}


@drawing
def with_places(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, 65, least=1)
    axis = perhaps_axis(d, shape)
    side = prod(shape) if axis is None else shape[axis]
    places, options = draw_places(d, d.shape([1, 1, 2, 0], 17), side)
    return [*masked_array(d, shape), places], options | ({} if axis is None else {"axis": axis})


def check_places(places: Array) -> None:
    need(places.dtype != bool, "they are no indices")
    check_size(int(np.abs(places.astype(float)).max(initial=0)))  # wrapping takes that many steps


def take(a: Array, places: Indices, *, axis: int | None = None, mode: str = "raise") -> Any:
    check_places(places)
    return np.take(a, places, axis, mode=mode)  # type: ignore[call-overload]


@drawing
def with_places_and_numbers(d: Drawing) -> Drawn:
    shape, count = d.shape(WITH_AXES, 65, least=1), d.side()
    places, options = draw_places(d, (count,), prod(shape))
    numbers = d.array(d.pick((count,), (count,), (d.integer(1, count),), ()))
    return [*masked_array(d, shape), places, *last_array(d, numbers)], options


def put(a: Array, places: Indices, b: Array, *, mode: str = "raise") -> Array:
    check_places(places)
    need(a.size and b.size and places.ndim == 1, "there is nothing to put")
    np.put(a := a.copy(), places, b, mode)  # type: ignore[arg-type]
    return a


@drawing
def with_condition_and_numbers(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    condition = Index(d.rng().random(shape) < 0.5)
    return [*masked_array(d, shape), condition, *last_array(d, d.array(d.pick(shape, ())))], {}


def putmask(a: Array, condition: Indices, b: Array) -> Array:
    need(condition.shape == a.shape and b.shape in (a.shape, ()), "the shapes differ")
    return np.where(condition, b, a)


@drawing
def with_condition(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    axis = perhaps_axis(d, shape)
    side = (prod(shape) if axis is None else shape[axis]) - d.sometimes()
    condition = [
        Index(d.rng().random(side) < 0.7),
        mask(d, (side,)) if d.sometimes() else Index(np.zeros(side, bool)),
    ]
    return [*masked_array(d, shape), *condition], {} if axis is None else {"axis": axis}


def compress(a: Array, condition: Indices, hidden: Indices, *, axis: int | None = None) -> Array:
    """Its docs count a masked condition as false."""
    need(condition.shape == hidden.shape, "the mask does not fit")
    return np.compress(np.logical_and(condition, ~hidden.astype(bool)), a, axis)


@drawing
def with_choices(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    mode = d.pick(*MODES["mode"])
    places = d.index(shape, *((3,) if mode == "raise" else (6, -3)))
    arrays = [x for _ in range(3) for x in masked_array(d, shape)]
    return [*arrays, places, mask(d, shape)], {"mode": mode}


def choose(
    a: Array, b: Array, c: Array, places: Indices, hidden: Indices, *, mode: str = "raise"
) -> Array:
    check_places(places)
    need(a.shape == b.shape == c.shape == places.shape == hidden.shape, "the shapes differ")
    return np.where(hidden, NOTHING, np.choose(places, [a, b, c], mode=mode))  # type: ignore[call-overload]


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
    move(
        "concatenate",
        parts(WITH_AXES, Drawing.axis),
        concatenate,
        f"ma.concatenate({ALL_ARRAYS}, axis=axis)",
    ),
    move("append", with_more, append, "ma.append(x, y, axis=axis)"),
    move(
        "stack",
        parts(WITH_AXES, lambda *_: None),
        stack,
        f"ma.stack({ALL_ARRAYS}, axis=axis, dtype=dtype)",
        choices={"axis": (1, -1, -2), **IN_FLOAT64},
    ),
    stacking("hstack", {1: 0, 2: 1, 3: 1, 0: None}, has_dtype=True),
    stacking("vstack", {2: 0, 1: None, 3: 0}, "row_stack", has_dtype=True),
    stacking("dstack", {2: None, 1: None, 3: 2}),
    stacking("column_stack", {1: None, 2: 1}),
    move(
        "take", with_places, take, "ma.take(x, c, axis=axis, mode=mode, out=buffer)", choices=MODES
    ),
    move(
        "put",
        with_places_and_numbers,
        put,
        "r = x.copy(); ma.put(r, c, y, mode=mode)",
        choices=MODES,
    ),
    move("putmask", with_condition_and_numbers, putmask, "r = x.copy(); ma.putmask(r, c, y)"),
    move("compress", with_condition, compress, "ma.compress(ma.array(c, mask=d), x, axis=axis)"),
    move(
        "choose",
        with_choices,
        choose,
        "ma.choose(ma.array(g, mask=h), [x, y, z], mode=mode, out=buffer)",
        choices=MODES,
    ),
]
