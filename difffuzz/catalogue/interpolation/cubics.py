"""Piecewise cubics through data, which differ in the slopes that they take at the knots."""

from typing import Any

import numpy as np

from difffuzz.catalogue.defined import with_options_of
from difffuzz.catalogue.interpolation.declare import (
    Options,
    along,
    column,
    draw_batch,
    draw_places,
    draw_points,
    draw_values,
    increasing,
    index,
    interpolation_op,
)
from difffuzz.catalogue.interpolation.piecewise import (
    Piecewise,
    clamped,
    hermite,
    meeting,
    periodic,
)
from difffuzz.catalogue.interpolation.queries import ASKING, CHOICES, EARLY, answer, draw_query
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape, component, kind
from difffuzz.ops.gathers import ArrayOption, Indices, need

# By the order of the derivative that is zero at an end.
END_NAMES = ("not-a-knot", "clamped", "natural")
CLOSED = "b.take([*range(shapes[0][0] - 1), 0], axis) if closed else b"


def cubic_spline(x: Array, y: Array, orders: Shape, given: Array | None) -> Piecewise:
    need(len(orders) == 2 and set(orders) <= {0, 1, 2}, "there are no such conditions")
    need(given is None or given.shape == (2, *y.shape[1:]), "each end needs its derivative")
    basis, conditions = clamped(x, x[1:-1], 3), []
    for end, order in zip((0, -1), orders, strict=True):
        if order:
            conditions.append((basis(x[end], order), 0 if given is None else given[end]))
        elif len(x) == 2:
            conditions.append((basis(x[end], 1), (y[1] - y[0]) / (x[1] - x[0])))
        elif len(x) == 3 and not any(orders):  # a parabola
            conditions.append((basis(x[end], 3), 0))
        else:
            conditions.append((basis(x[end], 3) - basis(x[-3 if end else 1], 3), 0))
    return meeting(basis, x, y, *conditions)


def pchip(x: Array, y: Array) -> Piecewise:
    need(y.dtype.kind == "f", "it takes real values")
    h = column(np.diff(x), y)
    secants = np.diff(y, axis=0) / h
    if len(x) == 2:
        return hermite(x, y, secants[[0, 0]])

    def at_end(near: int, far: int) -> Array:
        first, second = secants[near], secants[far]
        slope = first + h[near] * (first - second) / (h[near] + h[far])
        is_steep = (np.sign(first) != np.sign(second)) & (np.abs(slope) > 3 * np.abs(first))
        return np.where(slope * first <= 0, 0, np.where(is_steep, 3 * first, slope))[None]

    before, after = 2 * h[1:] + h[:-1], h[1:] + 2 * h[:-1]
    harmonic = (before + after) / (before / secants[:-1] + after / secants[1:])
    inner = np.where(secants[:-1] * secants[1:] > 0, harmonic, 0)
    return hermite(x, y, np.concatenate([at_end(0, 1), inner, at_end(-1, -2)]))


def akima(x: Array, y: Array, modified: bool) -> Piecewise:
    need(y.dtype.kind == "f", "it takes real values")
    secants = np.diff(y, axis=0) / column(np.diff(x), y)
    if len(x) == 2:
        return hermite(x, y, secants[[0, 0]])
    for _ in range(2):  # they go on in a straight line past each end
        first, last = 2 * secants[:1] - secants[1:2], 2 * secants[-1:] - secants[-2:-1]
        secants = np.concatenate([first, secants, last])
    bends = np.abs(np.diff(secants, axis=0)) + modified * np.abs(secants[1:] + secants[:-1]) / 2
    before, after, total = secants[1:-2], secants[2:-1], bends[2:] + bends[:-2]
    is_straight = total <= 1e-6 * np.abs(secants).max()
    need(np.allclose(before[is_straight], after[is_straight], 1e-12, 0), "both weights vanish")
    slopes = np.where(is_straight, before, (bends[2:] * before + bends[:-2] * after) / total)
    return hermite(x, y, slopes)


@with_options_of(answer)
def cubic(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    slopes: ArrayOption = None,
    ends: Shape | None = None,
    closed: bool = False,
    modified: bool = False,
    **query: Any,
) -> Array:
    """`ends` has the order of the derivative that is set at each end, to `slopes` or to zero."""
    x, axis = increasing(a), query.get("axis", 0)
    y = along(b, axis, len(x))
    if function == "CubicSpline":
        need(not (closed and ends), "a closed curve has no ends")
        need(slopes is None or (ends and slopes.dtype == b.dtype), "no derivative is set")
        curve = periodic(x, y, 3) if closed else cubic_spline(x, y, ends or (0, 0), slopes)
        return answer(curve, c, "periodic" if closed else True, **query)
    if function == "CubicHermiteSpline":
        need(slopes is not None and slopes.shape == b.shape, "it needs a slope at each place")
        return answer(hermite(x, y, along(np.asarray(slopes), axis, len(x))), c, **query)
    if function == "Akima1DInterpolator":
        return answer(akima(x, y, modified), c, False, **query)
    need(function != "pchip_interpolate" or query["query"] == "value", "it gives only values")
    return answer(pchip(x, y), c, **query)


def draw_cubic(d: Drawing, function: str) -> Drawn:
    if not function.startswith("Cubic"):
        d.dtype = component(d.dtype)
    knots = draw_places(d, d.pick(6, 5, 4, 3, 2, 9))
    values, options = draw_batch(d, len(knots))
    has_roots = len(values.shape) == 1 and kind(d.dtype) == "float"
    points, query = draw_query(d, knots, 3, has_roots=has_roots, least=-2)
    if function == "pchip_interpolate":
        points, query = index(draw_points(d, knots)), {"query": "value"}
        query |= d.some(nu=d.integer(1, 3))
    elif function == "CubicHermiteSpline":
        options["slopes"] = draw_values(d, values.shape)
    elif function == "Akima1DInterpolator":
        options |= d.some(modified=True)
    elif function == "CubicSpline":
        others = np.moveaxis(values.values, options.get("axis", 0), 0).shape[1:]
        ends: Options = {"ends": d.integers(2, 0, 2)}
        options |= d.pick(
            {}, {"closed": True}, ends, ends | {"slopes": draw_values(d, (2, *others))}
        )
    return [index(knots), values, points], options | query


def _end(i: int) -> str:
    return (
        f"{END_NAMES}[ends[{i}]] if slopes is None or not ends[{i}] else (ends[{i}], slopes[{i}])"
    )


_CONDITIONS = (
    "'periodic' if closed else omitted if not ends else "
    f"{END_NAMES}[ends[0]] if slopes is None and ends[0] == ends[1] else ({_end(0)}, {_end(1)})"
)
_SHARED = f"axis=axis, {EARLY}"

OPS = [
    interpolation_op(
        "cubic_interpolant",
        cubic,
        draw_cubic,
        {
            "CubicSpline": (
                f"curve = FUNCTION(a / 8, {CLOSED}, bc_type={_CONDITIONS}, {_SHARED}){ASKING}"
            ),
            "CubicHermiteSpline": f"curve = FUNCTION(a / 8, b, slopes, {_SHARED}){ASKING}",
            "PchipInterpolator pchip": f"curve = FUNCTION(a / 8, b, {_SHARED}){ASKING}",
            "Akima1DInterpolator": "curve = FUNCTION(a / 8, b, "
            f"method='makima' if modified else omitted, {_SHARED}){ASKING}",
            "pchip_interpolate": "FUNCTION(a / 8, b, c / 8, der=nu, axis=axis)",
        },
        CHOICES,
        implies="query",
    )
]
