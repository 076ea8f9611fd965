"""Ops on sampled curves. They have no formula, and name the oracles that judge them."""

from typing import Any

import numpy as np

from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing, perhaps_axis
from difffuzz.generate.values import draw_scalar
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, Array, Shape, cast
from difffuzz.ops.gathers import ArrayOption, Gathered, fibres, need, reading_everything
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.oracles.peer import Peer
from difffuzz.oracles.reference import Reference


@drawing
def curve_and_points(d: Drawing) -> Drawn:
    knots = np.unique(d.array((d.side(),), lambda x: np.where(np.isfinite(x), x, 0)).values)
    points = draw_scalar(d.draw, d.dtype) if d.sometimes() else d.array(d.shape())
    ends = {name: draw_scalar(d.draw, d.dtype) for name in ("left", "right") if d.sometimes()}
    return [points, d.holding(knots), d.array(knots.shape)], ends


def shape_of_points(
    a: Array, b: Array, c: Array, *, left: ArrayOption = None, right: ArrayOption = None
) -> Shape:
    need(b.ndim == 1 and b.size and b.shape == c.shape, "the curve is not two vectors alike")
    need(all(end is None or end.ndim == 0 for end in (left, right)), "an end is not one number")
    return a.shape


def has_rising_knots(case: Case) -> bool:
    knots = cast(case.operands[1].values, "float64")
    return bool(np.isfinite(knots).all() and (knots[1:] > knots[:-1]).all())


def interp(x: Array, knots: Array, heights: Array, *, left: Any = None, right: Any = None) -> Array:
    after = np.clip(np.searchsorted(knots, x), 0, len(knots) - 1)
    before = np.maximum(after - 1, 0)
    width = knots[after] - knots[before]
    line = heights[before] * ((knots[after] - x) / width) + heights[after] * (
        (x - knots[before]) / width
    )
    outside = [heights[0] if left is None else left, heights[-1] if right is None else right]
    places = [x < knots[0], x > knots[-1], x == knots[after]]
    return np.asarray(np.select(places, [*outside, heights[after]], line))


def same_shape_along(a: Array, *, axis: int = -1) -> Gathered:
    return Gathered(a.shape, [fibres(a, axis, a.shape[axis])[1]])


OPS = [
    Op(
        "interp",
        "signal",
        curve_and_points,
        reading_everything(shape_of_points),
        spellings=["xp.interp(a, b, c, left=left, right=right)"],
        oracles=[Reference(interp)],
        dtypes=FLOATS,
        result_dtype=ResultDtype.UNRULED,
        requires=has_rising_knots,
        scalars=("a", "left", "right"),
        is_structured=True,
    ),
    Op(
        "unwrap",
        "signal",
        arrays(ranks=WITH_AXES, least=1, axis=perhaps_axis),
        same_shape_along,
        spellings=["xp.unwrap(a, axis=axis, period=period, discont=discont)"],
        oracles=[Peer("numpy.unwrap")],
        dtypes=FLOATS,
        result_dtype=ResultDtype.UNRULED,
        choices={"period": (4.0, 360.0), "discont": (5.0,)},
    ),
]
