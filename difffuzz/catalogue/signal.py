"""Ops on sampled curves. Most have no formula, and name the oracles that judge them."""

from fractions import Fraction
from typing import Any

import numpy as np

from difffuzz.exact.number import Unspecified
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import WITH_AXES, Drawing, arrays, drawing, perhaps_axis
from difffuzz.generate.values import draw_scalar
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, FULL_FLOATS, Array, Shape, cast
from difffuzz.ops.gathers import ArrayOption, Gathered, fibres, need, reading_everything
from difffuzz.ops.op import Accuracy, Op, ResultDtype
from difffuzz.oracles.peer import Peer
from difffuzz.oracles.reference import Reference

PERIODS = (4.0, 360.0, 2.5, -8.0)
MAX_PHASE = 1000


@drawing
def curve_and_points(d: Drawing) -> Drawn:
    if d.sometimes():
        return spaced_curve_and_points(d.draw, d.scope)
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


@drawing
def spaced_curve_and_points(d: Drawing) -> Drawn:
    """Ordinary knots, with points between them, on them and past both ends."""
    rng, count = d.rng(), d.side(2)
    knots = np.cumsum(rng.integers(1, 5, count) / 2) - d.integer(0, 6)
    points = rng.integers(-24, 48, d.shape(least=1)) / 4
    return [d.holding(points), d.holding(knots), d.array((count,))], {}


@drawing
def periodic_curve_and_points(d: Drawing) -> Drawn:
    """The knots come in any order, and from any period."""
    rng, count, period = d.rng(), d.integer(1, 6), d.pick(*PERIODS)
    turns = rng.choice(8, count, replace=False) / 8 + rng.integers(-2, 3, count)
    points = rng.uniform(-3, 3, d.shape(least=1))
    arrays = [d.holding(x * abs(period)) for x in (points, turns)]
    return [*arrays, d.array((count,))], {"period": period}


def shape_of_line(a: Array, b: Array, c: Array, *, ends: str) -> Shape:
    need(b.size > 1, "one knot gives no slope")
    return shape_of_points(a, b, c)


def shape_of_cycle(a: Array, b: Array, c: Array, *, period: float) -> Shape:
    return shape_of_points(a, b, c)


def periodic_interp(x: Array, knots: Array, heights: Array, *, period: float) -> Array | None:
    period = abs(period)
    order = np.argsort(knots % period)
    knots = np.concatenate([knots[order] % period + turn * period for turn in (-1, 0, 1)])
    result = interp(x % period, knots, np.tile(heights[order], 3))
    # Wrapping costs an ULP of the period, which a steep line or a small result would show.
    is_gentle = np.diff(knots).min() > period / 16
    is_sizeable = np.abs(result).max(initial=0) >= np.abs(heights).max() / 4
    return result if is_gentle and is_sizeable else None


def extrapolate(x: Array, knots: Array, heights: Array, *, ends: str) -> Array:
    result = interp(x, knots, heights)
    for name, (end, inner), is_past in (
        ("left", (0, 1), x < knots[0]),
        ("right", (-1, -2), x > knots[-1]),
    ):
        if ends in (name, "both"):
            slope = (heights[inner] - heights[end]) / (knots[inner] - knots[end])
            result = np.where(is_past, heights[end] + slope * (x - knots[end]), result)
    return result


@drawing
def whole_phases(d: Drawing) -> Drawn:
    shape = d.shape(WITH_AXES, least=1)
    return [d.holding(d.rng().integers(-12, 13, shape))], d.some(axis=d.axis(shape))


def has_whole_phases(case: Case) -> bool:
    phases = cast(case.operands[0].values, "float64")
    return bool((np.abs(phases) <= MAX_PHASE).all() and (phases == np.rint(phases)).all())


def phases_so_far(a: Array, *, axis: int = -1) -> Gathered:
    return same_shape_along(a, axis=axis)._replace(given=lambda at: (at[axis],))


def unwrap(place: int, phases: Array, *, period: int, discont: int = 0) -> Any:
    """A step of `discont` or more is taken the shortest way round."""
    turns = 0
    for step in np.diff([int(x.plain) for x in phases[: place + 1]]).tolist():
        if 2 * abs(step) > period and abs(step) >= discont:
            if abs(step) == discont or 2 * step % (2 * period) == period:
                raise Unspecified("the docs do not break this tie")
            turns += round(Fraction(step, period))
    return phases[place] - turns * period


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
        "interp_periodic",
        "signal",
        periodic_curve_and_points,
        reading_everything(shape_of_cycle),
        spellings=["xp.interp(a, b, c, period=period)"],
        oracles=[Reference(periodic_interp)],
        dtypes=FULL_FLOATS,
        result_dtype=ResultDtype.UNRULED,
        requires=lambda case: case.options["period"] in PERIODS,
        choices={"period": PERIODS},
        is_structured=True,
    ),
    Op(
        "interp_extrapolated",
        "signal",
        spaced_curve_and_points,
        reading_everything(shape_of_line),
        spellings=[
            "jax.numpy.interp(a, b, c, left=None if ends == 'right' else 'extrapolate', "
            "right=None if ends == 'left' else 'extrapolate')"
        ],
        oracles=[Reference(extrapolate)],
        dtypes=FULL_FLOATS,
        result_dtype=ResultDtype.UNRULED,
        requires=has_rising_knots,
        choices={"ends": ("both", "left", "right")},
        is_structured=True,
    ),
    Op(
        "unwrap_whole",
        "signal",
        whole_phases,
        phases_so_far,
        unwrap,
        Accuracy.EXACT,
        ["xp.unwrap(a, axis=axis, period=period, discont=discont)"],
        dtypes=(*FULL_FLOATS, "int64", "int32", "int16"),
        result_dtype=ResultDtype.UNRULED,
        requires=has_whole_phases,
        differentiable=False,
        choices={"period": (8, 7, 12, 5), "discont": (9, 2, 14)},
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
