"""What is asked of a curve: its values, derivatives, antiderivatives, integrals or roots."""

from typing import Any

import numpy as np

from difffuzz.catalogue.interpolation.declare import (
    Options,
    at_axis,
    column,
    draw_points,
    index,
    places,
)
from difffuzz.catalogue.interpolation.piecewise import Piecewise
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import Array
from difffuzz.ops.gathers import need

QUERIES = ("value", "derivative", "antiderivative", "integral", "roots")
CHOICES = {"query": QUERIES, "extrapolate": (True, False, "periodic")}

# With the option `late`, it is the call that is told how to extrapolate, and not the constructor.
EARLY = "extrapolate=omitted if late or extrapolate is None else extrapolate"
_LATE = "extrapolate=extrapolate if late and extrapolate is not None else omitted"
STRETCHES = "zip(c[:-1] / 8, c[1:] / 8)"
ASKING = f"""
if query == 'value':
    curve(c / 8, nu=nu, {_LATE})
elif query == 'derivative':
    curve.derivative(nu=nu)(c / 8, {_LATE})
elif query == 'antiderivative':
    curve.antiderivative(nu=nu)(c / 8, {_LATE})
elif query == 'integral':
    numpy.array([curve.integrate(*span, {_LATE}) for span in {STRETCHES}])
elif level:
    numpy.sort(curve.solve(level, discontinuity=discontinuity, {_LATE}))
else:
    numpy.sort(curve.roots(discontinuity=discontinuity, {_LATE}))"""


def order_of(query: str, nu: int | None) -> int:
    if query == "value":
        need(nu is None or nu >= 0, "a call has no negative derivative")
        return nu or 0
    need(query == "derivative" or nu != 0, "the docs do not say how a copy extrapolates")
    return (1 if nu is None else nu) * (1 if query == "derivative" else -1)


def stretches(x: Array) -> Array:
    need(x.ndim == 1 and len(x) > 1 and np.diff(x).all(), "there is nothing to integrate over")
    return x


def answer(
    curve: Piecewise,
    points: Array,
    usual: bool | str = True,
    is_b_spline: bool = False,
    *,
    query: str,
    nu: int | None = None,
    extrapolate: bool | str | None = None,
    late: bool = False,
    level: float = 0.0,
    discontinuity: bool = True,
    axis: int = 0,
) -> Array:
    """`usual` is how the class extrapolates unless told. Integrals run from point to point."""
    way, x = usual if extrapolate is None else extrapolate, places(points)
    start, period = curve.breaks[0], curve.breaks[-1] - curve.breaks[0]
    if query == "roots":
        return curve.crossings(level, way is True, discontinuity)
    if query == "integral":
        area, x = curve.derivative(-1), stretches(x)
        if way == "periodic":
            turns, rest = np.divmod(x - start, period)
            whole = area(start + period)
            return np.asarray(np.diff(area(start + rest) + column(turns, whole) * whole, axis=0))
        if not way and is_b_spline:
            x = x.clip(start, start + period)
        totals = area(x)
        totals[curve.is_outside(x) & (not way)] = np.nan
        return np.diff(totals, axis=0)
    order = order_of(query, nu)
    need(not (is_b_spline and nu and nu < 0), "a B-spline has no negative order")
    if order < 0 and way == "periodic" and not (late and extrapolate):
        way = False
    x = start + (x - start) % period if way == "periodic" else x
    result = curve(x, order)
    result[curve.is_outside(x.ravel()) & (not way)] = np.nan
    return at_axis(result, x.shape, axis)


def draw_query(
    d: Drawing, knots: Array, degree: int, *, has_roots: bool = False, least: int = 0
) -> tuple[Index, Options]:
    query = d.pick("value", "value", *QUERIES[: 4 + has_roots])
    options: Options = {"query": query, **d.some(late=True)}
    reach, shape = 5, d.pick((7,), (7,), (2, 3))
    if d.sometimes():
        options["extrapolate"], reach = "periodic", 2 * int(np.ptp(knots))
    points: Any = draw_points(d, knots, reach, shape)
    if query == "roots":
        options |= d.some(level=d.pick(0.375, -1.25), discontinuity=False)
    elif query == "integral":
        points = list(dict.fromkeys(points.ravel()))
    elif query == "value":
        options |= d.some(nu=d.integer(1, degree + 1))
    elif query == "derivative":
        options |= d.some(nu=d.integer(least, degree))
    else:
        options |= d.some(nu=d.integer(least, 3) or 2)
    return index(points), options
