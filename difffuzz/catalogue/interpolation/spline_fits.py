"""B-splines that go through data, or that fit it by least squares or with a penalty."""

from typing import Any

import numpy as np

from difffuzz.catalogue.defined import given, with_options_of
from difffuzz.catalogue.interpolation.cubics import CLOSED, END_NAMES
from difffuzz.catalogue.interpolation.declare import (
    Options,
    along,
    at_axis,
    column,
    draw_batch,
    draw_places,
    draw_points,
    draw_values,
    draw_weights,
    increasing,
    index,
    interpolation_op,
    places,
    solved,
    weights_of,
)
from difffuzz.catalogue.interpolation.piecewise import (
    Piecewise,
    clamped,
    fitted,
    interpolating,
    meeting,
    not_a_knot,
    periodic,
)
from difffuzz.catalogue.interpolation.queries import ASKING, CHOICES, answer, draw_query
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, Shape, component
from difffuzz.ops.gathers import ArrayOption, Indices, need

DEGREES: dict[str | int, int] = {
    "linear": 1,
    "zero": 0,
    "slinear": 1,
    "quadratic": 2,
    "cubic": 3,
    1: 1,
    3: 3,
    5: 5,
}
NEIGHBOURS = ("nearest", "nearest-up", "previous", "next")
FILLS = ("raise", "nan", "number", "pair", "extrapolate")

# The whole knot vector, from the option that has the inner knots.
KNOTS = "numpy.r_[[a[0]] * (k + 1), list(inner), [a[-1]] * (k + 1)] / 8"


def steps(x: Array, y: Array) -> Piecewise:
    """The last value has a piece of its own, which has no width."""
    return Piecewise(np.append(x, x[-1]), y[:, None])


def inner_knots(x: Array, inner: Shape) -> Array:
    knots = np.array(inner) / 8
    need((np.diff([x[0], *knots, x[-1]]) >= 0.25).all(), "the knots do not lie between the ends")
    return np.asarray(knots)


def draw_inner(d: Drawing, knots: Array, degree: int) -> Shape:
    """Few enough for a fit to be well determined."""
    count = d.integer(0, min((len(knots) - degree - 1) // 2, 3))
    spread = np.quantile(knots, np.arange(1, count + 1) / (count + 1))
    return tuple((spread.astype(int) + d.rng().integers(-1, 2, count)).tolist())


def smoothing(x: Array, y: Array, w: Array, lam: float) -> Piecewise:
    """Two Gauss points to a piece integrate the square of its second derivative exactly."""
    need(len(x) >= 5 and 0 <= lam <= 100 and y.dtype.kind == "f", "there is no such spline")
    basis, widths = clamped(x, x[1:-1], 3), np.diff(x)
    if lam == 0:
        return meeting(basis, x, y, (basis(x[0], 2), 0), (basis(x[-1], 2), 0))
    nodes = x[:-1] + widths * (1 + np.array([[-1], [1]]) / np.sqrt(3)) / 2
    penalty = np.sqrt(lam * np.tile(widths, 2) / 2)[:, None] * basis(nodes, 2)
    rows = np.vstack([np.sqrt(w)[:, None] * basis(x), penalty])
    right = np.concatenate([column(np.sqrt(w), y) * y, np.zeros((len(penalty), *y.shape[1:]))])
    return basis.combined(solved(rows, right))


@with_options_of(answer)
def spline_fit(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    k: int = 3,
    inner: Shape | None = None,
    left: Shape = (),
    right: Shape = (),
    slopes: ArrayOption = None,
    closed: bool = False,
    w: ArrayOption = None,
    lam: float | None = None,
    **query: Any,
) -> Array:
    """`left` and `right` have the orders of the derivatives that are set, to `slopes` or zero."""
    x = increasing(a)
    y, weights = along(b, query.get("axis", 0), len(x)), weights_of(w, len(x))
    need(not closed or (inner is None and not left + right and k > 1), "it cannot close")
    if function == "make_smoothing_spline":
        need(lam is not None, "the docs do not say how closely cross-validation finds it")
        curve = smoothing(x, y, weights, lam or 0)
    elif function == "make_lsq_spline":
        need(inner is not None, "it needs knots")
        curve = fitted(clamped(x, inner_knots(x, inner or ()), k), x, y, weights)
    elif closed:
        curve = periodic(x, y, k)
    elif k == 0:
        need(query["query"] == "value" and not query.get("nu"), "its last piece has no width")
        need(c.max() <= a[-1], "its last piece has no width")
        curve = steps(x, y)
    elif inner is None and not left + right:
        need(slopes is None, "no derivative is set")
        curve = interpolating(x, y, k)
    else:
        basis = clamped(x, x[1:-1] if inner is None else inner_knots(x, inner), k)
        need(min(left + right, default=1) > 0, "a value is set twice")
        rows = [*(basis(x[0], nu) for nu in left), *(basis(x[-1], nu) for nu in right)]
        need(slopes is None or (slopes.dtype, slopes.shape[1:]) == (y.dtype, y.shape[1:]), "no fit")
        set_to = np.zeros(len(rows)) if slopes is None else slopes
        curve = meeting(basis, x, y, *zip(rows, set_to, strict=True))
    return answer(curve, c, "periodic" if closed else True, True, **query)


def draw_spline_fit(d: Drawing, function: str) -> Drawn:
    is_smoothing = function == "make_smoothing_spline"
    d.dtype = component(d.dtype) if is_smoothing else d.dtype
    degree = 3 if is_smoothing else d.pick(3, 3, 2, 1, 4, 5, 0)
    knots = draw_places(d, max(degree + d.integer(1, 7), 5 if is_smoothing else 2))
    values, options = draw_batch(d, len(knots))
    points, query = draw_query(d, knots, degree)
    options |= {} if degree == 3 else {"k": degree}
    if is_smoothing:
        options |= {"lam": d.pick(0.5, 0.03125, 4.0, 0.0), **draw_weights(d, len(knots))}
    elif function == "make_lsq_spline":
        options |= {"inner": draw_inner(d, knots, degree), **draw_weights(d, len(knots))}
        options |= d.some(normal_equations=True)
    elif degree == 0:
        points, query = index(np.minimum(points.values, knots[-1])), {"query": "value"}
    elif degree > 1:
        count = d.pick(degree // 2, (degree - 1) // 2)
        left, right = (d.integer(1, 2) if degree > 2 else 1 for _ in range(2))
        ends: Options = {
            "left": tuple(range(left, left + count)),
            "right": tuple(range(right, right + degree - 1 - count)),
        }
        others = np.moveaxis(values.values, options.get("axis", 0), 0).shape[1:]
        slopes = {"slopes": draw_values(d, (degree - 1, *others))}
        moved = {"inner": tuple((not_a_knot(knots, degree).astype(int) + 1).tolist())}
        options |= d.pick({}, {"closed": True}, ends, ends | slopes, moved)
    options |= {} if is_smoothing else d.some(unchecked=True)
    return [index(knots), values, points], options | query


def interp1d(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    kind: str | int = "linear",
    fill: str = "raise",
    axis: int = -1,
    assume_sorted: bool = False,
) -> Array:
    order = np.arange(len(a)) if assume_sorted else np.argsort(a)
    x, y, points = increasing(a[order]), along(b, axis, len(a))[order], places(c).ravel()
    below, above = points < x[0], points > x[-1]
    if kind in NEIGHBOURS:
        edges = {"previous": x[1:], "next": x[:-1]}.get(str(kind), (x[1:] + x[:-1]) / 2)
        rounds_up = kind in ("previous", "nearest-up")
        result = y[np.searchsorted(edges, points, "right" if rounds_up else "left")]
        result[(below & (kind == "previous")) | (above & (kind == "next"))] = np.nan
    else:
        result = (interpolating(x, y, DEGREES[kind]) if DEGREES[kind] else steps(x, y))(points)
    need(fill != "raise" or not (below | above).any(), "it would raise")
    fills = {"nan": (np.nan, np.nan), "number": (2.5, 2.5), "pair": (-1.5, 4.0)}
    if fill in fills:
        result[below], result[above] = fills[fill]
    return at_axis(result, c.shape, axis)


def draw_interp1d(d: Drawing, function: str) -> Drawn:
    knots, fill = draw_places(d, d.pick(6, 7, 4, 9, 2)), d.pick(*FILLS)
    values, options = draw_batch(d, len(knots), usual=-1)
    points = draw_points(d, knots, 5 * (fill != "raise"), d.pick((9,), (2, 4)))
    points.flat[0] = (knots[0] + knots[1]) // 2
    options |= {"fill": fill, **d.some(shared=True)}
    if not d.sometimes():
        options["kind"] = d.pick(*DEGREES, *NEIGHBOURS)
    if d.flip():
        return [index(d.rng().permutation(knots)), values, index(points)], options
    return [index(knots), values, index(points)], options | d.some(assume_sorted=True)


_ZERO = "numpy.zeros(numpy.moveaxis(b, axis, 0).shape[1:])"
_LEFT = f"[(x, {_ZERO} if slopes is None else slopes[i]) for i, x in enumerate(left)]"
_RIGHT = f"[(x, {_ZERO} if slopes is None else slopes[len(left) + i]) for i, x in enumerate(right)]"
_CONDITIONS = (
    "'periodic' if closed else omitted if not left + right else "
    f"{END_NAMES}[left[0]] if slopes is None and left == right and left in ((1,), (2,)) else "
    f"({_LEFT} or None, {_RIGHT} or None)"
)
_UNCHECKED = "axis=axis, check_finite=False if unchecked else omitted"
_ASKING = f"\nif extrapolate is not None and not late:\n    curve.extrapolate = extrapolate{ASKING}"
_FILLING = (
    "bounds_error=omitted if fill in ('raise', 'extrapolate') else False, fill_value=omitted "
    "if fill in ('raise', 'nan') else {'number': 2.5, 'pair': (-1.5, 4.0)}.get(fill, fill)"
)

OPS = [
    interpolation_op(
        "spline_fit",
        spline_fit,
        draw_spline_fit,
        {
            "make_interp_spline": f"curve = FUNCTION(a / 8, {CLOSED}, k=k, "
            f"t={given('inner', KNOTS)}, bc_type={_CONDITIONS}, {_UNCHECKED}){_ASKING}",
            "make_lsq_spline": f"curve = FUNCTION(a / 8, b, {KNOTS}, k=k, w=w, "
            f"method='norm-eq' if normal_equations else omitted, {_UNCHECKED}){_ASKING}",
            "make_smoothing_spline": "curve = FUNCTION(a / 8, b, w=w, lam=lam, axis=axis)"
            + _ASKING,
        },
        CHOICES,
        flags=["normal_equations", "unchecked"],
    ),
    interpolation_op(
        "interp1d",
        interp1d,
        draw_interp1d,
        {
            "interp1d": f"FUNCTION(a / 8, b, kind=kind, axis=axis, {_FILLING}, "
            "copy=False if shared else omitted, assume_sorted=assume_sorted)(c / 8)"
        },
        {"kind": (*DEGREES, *NEIGHBOURS), "fill": FILLS},
        flags=["shared"],
    ),
]
