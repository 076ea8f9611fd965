"""Joining masked arrays. Each part keeps its mask."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.masked.declare import IN_FLOAT64, by_count
from difffuzz.catalogue.masked.drawing import last_array, masked_array
from difffuzz.catalogue.masked.moves import move
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import (
    WITH_AXES,
    Drawing,
    drawing,
    with_side,
)
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.op import Op

ALL_ARRAYS = by_count("[x]", "[x, y]", "[x, y, z]")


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
        options = {"axis": axis or 0} if along is Drawing.axis else {}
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


OPS = [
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
]
