"""FITPACK's curves, and the functions and classes that took them over."""

from math import sqrt
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import given, with_options_of
from difffuzz.catalogue.interpolation.bases import draw_knots, spline_of
from difffuzz.catalogue.interpolation.declare import (
    MODULE,
    Options,
    along,
    draw_places,
    draw_points,
    draw_values,
    draw_weights,
    increasing,
    index,
    interpolation_op,
    places,
    weights_of,
)
from difffuzz.catalogue.interpolation.piecewise import (
    Piecewise,
    clamped,
    fitted,
    meeting,
    not_a_knot,
    periodic,
)
from difffuzz.catalogue.interpolation.queries import QUERIES, STRETCHES, order_of, stretches
from difffuzz.catalogue.interpolation.spline_fits import draw_inner, inner_knots
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Index
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.gathers import ArrayOption, Indices, need

EXTRAPOLATE, ZEROS, HELD = 0, 1, 3  # the values of `ext`
MAX_ROOTS = 10
LOOSE = 1e6  # a smoothing factor that a polynomial meets

_QUERY_OF = {
    "splev": "value",
    "splder": "derivative",
    "splantider": "antiderivative",
    "splint": "integral",
    "sproot": "roots",
    "spalde": "derivatives",
    "insert": "value",
}


def answer(
    curve: Piecewise, points: Array, *, query: str, nu: int | None = None, ext: int = EXTRAPOLATE
) -> Array:
    x, degree = places(points), curve.powers.shape[1] - 1
    need(x.ndim == 1 and 0 < degree <= 5 and ext in (EXTRAPOLATE, ZEROS, HELD), "no such curve")
    inside = x.clip(curve.breaks[0], curve.breaks[-1])
    if query == "roots":
        roots = curve.crossings(0, False, False)
        need(degree == 3 and len(roots) <= MAX_ROOTS, "it finds a few roots of a cubic")
        return roots
    if query == "integral":
        stretches(x)
        return np.diff(curve(inside, -1), axis=0)
    if query == "derivatives":
        need((x == inside).all() and len(x) > 1, "it would raise")
        return np.stack([curve(x, order) for order in range(degree + 1)], 1)
    order = order_of(query, nu)
    need((nu or 0) >= 0 and degree - 5 <= order <= degree, "there is no such order")
    need(ext != HELD or order == 0, "the docs do not say what is held")
    result = curve(inside if ext == HELD else x, order)
    result[(x != inside) & (ext == ZEROS)] = 0
    return result


def draw_answer(d: Drawing, query: str, knots: Array, degree: int) -> tuple[Index, Options]:
    points = list(dict.fromkeys(draw_points(d, knots, 5 * (query != "derivatives"))))
    options: Options = {"query": query}
    if query in QUERIES[:3]:
        options |= d.some(nu=d.integer(1, 5 - degree if query == "antiderivative" else degree))
        is_plain = query == "value" and "nu" not in options
        options |= d.some(ext=d.pick(ZEROS, HELD) if is_plain else ZEROS)
    return index(points), options


def of_knots(
    a: Indices,
    b: Array,
    c: Indices | None = None,
    *,
    function: str,
    k: int,
    knot: int = 0,
    times: int = 1,
    nu: int | None = None,
    ext: int = EXTRAPOLATE,
) -> Array:
    need((c is None) == (function == "sproot"), "only roots need no points")
    need(b.shape == (len(a) - k - 1,), "it needs a coefficient for each B-spline")
    curve = spline_of(a, b, k)
    need(function != "splantider" or a[0] == a[k], "the docs do not say where it is zero")
    if function == "insert":
        need(a[k] < knot < a[-k - 1] and 0 < times <= k - (a == knot).sum(), "no room for it")
    return answer(curve, a if c is None else c, query=_QUERY_OF[function], nu=nu, ext=ext)


def draw_of_knots(d: Drawing, function: str) -> Drawn:
    degree = 3 if function == "sproot" else d.integer(1, 4 if function == "splantider" else 5)
    knots = draw_knots(d, degree, is_clamped=function == "splantider" or not d.sometimes())
    if function == "sproot":  # it takes no repeated inner knot
        knots = np.pad(draw_places(d, d.integer(2, 7)), degree, "edge")
    base = knots[degree:-degree]
    points, options = draw_answer(d, _QUERY_OF[function], base, degree)
    if function == "insert":
        options["knot"] = d.integer(int(base[0]) + 1, int(base[-1]) - 1)
        options |= d.some(times=min(degree, 2))
    values = draw_values(d, (len(knots) - degree - 1,))
    del options["query"]
    return [index(knots), values, points][: 2 if function == "sproot" else 3], options | {
        "k": degree
    }


def smoothing_factor(function: str, count: int, is_weighted: bool, s: float | None) -> float:
    if s is not None:
        return s
    if function == "UnivariateSpline":
        return count
    return count - sqrt(2 * count) if function == "splrep" and is_weighted else 0


def polynomial_fit(x: Array, y: Array, w: Array, ends: Any, degree: int) -> tuple[Piecewise, float]:
    """The smoothest spline that there is, and the sum of its weighted squared residuals."""
    curve = fitted(clamped(ends, [], degree), x, y, w)
    return curve, float(np.sum((w * (curve(x) - y).T) ** 2))


@with_options_of(answer)
def fit(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    k: int = 3,
    w: ArrayOption = None,
    s: float | None = None,
    inner: Shape | None = None,
    closed: bool = False,
    widened: bool = False,
    **query: Any,
) -> Any:
    """Where the knots are FITPACK's choice, all that is known is that the residual comes to `s`."""
    x = increasing(a, k + 1)
    need(b.shape == x.shape and 0 < k <= 5, "it needs a value at each place")
    weights, ends = weights_of(w, len(x)), (x[0] - widened, x[-1] + widened)
    allowed = smoothing_factor(function, len(x), w is not None, s)
    smoothest, residual = polynomial_fit(x, b, weights, ends, k) if allowed else (None, 0.0)
    need(inner is None or (s is None and not closed), "the knots are given")
    need(inner is not None or function != "LSQUnivariateSpline", "it needs knots")
    if query["query"] == "residual":
        need(inner is None and not closed, "the knots are given")
        need(0.01 * residual < allowed < 0.99 * residual, "the residual is not bound by it")
        return 1.0
    if inner is not None:
        curve = fitted(clamped(ends, inner_knots(x, inner), k), x, b, weights)
    elif closed:
        need(not allowed and not widened and a[0] <= c.min() <= c.max() < a[-1], "it cannot close")
        curve = periodic(x, b, k)
    elif smoothest:
        need(allowed > 1.01 * residual, "the knots are FITPACK's choice")
        curve = smoothest
    else:
        curve = meeting(clamped(ends, not_a_knot(x, k), k), x, b)
    return answer(curve, c, **query)


def draw_fit(d: Drawing, function: str) -> Drawn:
    degree = d.pick(3, 3, 1, 2, 4, 5)
    knots = draw_places(d, degree + d.integer(1, 8))
    values, options = draw_values(d, knots.shape), draw_weights(d, len(knots))
    asked = d.pick("value", *QUERIES, "derivatives") if function[0].isupper() else "value"
    is_beyond = (asked == "roots" and degree != 3) or (asked == "antiderivative" and degree == 5)
    points, query = draw_answer(d, "value" if is_beyond else asked, knots, degree)
    options |= ({} if degree == 3 else {"k": degree}) | d.some(widened=True)
    if function == "LSQUnivariateSpline" or (function == "splrep" and d.sometimes()):
        options["inner"] = draw_inner(d, knots, degree)
    elif function.endswith("splrep") and d.sometimes():
        options |= {"closed": True, "s": 0.0, "widened": False}
        points = index(points.values.clip(knots[0], knots[-1] - 1))
    elif function != "InterpolatedUnivariateSpline":
        w = options["w"].values if "w" in options else np.ones(len(knots))
        smoothest = np.polynomial.Polynomial.fit(knots, values.values + np.zeros(1), degree, w=w)
        residual = float(np.sum((w * (smoothest(knots) - values.values)) ** 2))
        options |= d.pick({}, {"s": 0.0}, {"s": LOOSE}, {"s": round(0.4 * residual, 2)})
        if 0 < smoothing_factor(function, len(knots), "w" in options, options.get("s")) < residual:
            query = {"query": "residual"}
    if function in ("make_splrep", "generate_knots") and not options.get("s"):
        options.pop("w", None)  # they interpolate only without weights
    return [index(knots), values, points], options | query


def parametric(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    k: int = 3,
    w: ArrayOption = None,
    s: float = 0.0,
    by_chords: bool = False,
    closed: bool = False,
) -> Array:
    """The parameters of the data, and then the curve at `c` sixty-fourths of the way along."""
    u, y = increasing(a, k + 1), along(b, 1, len(a))
    need(b.ndim == 2 and c.ndim == 1 and 0 <= c.min() <= c.max() <= 64, "there is no such curve")
    y = np.concatenate([y[:-1], y[:1]]) if closed else y
    if by_chords:
        chords = np.linalg.norm(np.diff(y, axis=0), axis=1)
        need(chords.min() > chords.max() / 8, "the points are too uneven")
        u = np.cumsum([0, *chords]) / chords.sum()
    if s:
        curve, residual = polynomial_fit(u, y, weights_of(w, len(u)), u, k)
        need(s > 1.01 * residual and not closed, "the knots are FITPACK's choice")
    else:
        curve = periodic(u, y, k) if closed else meeting(clamped(u, not_a_knot(u, k), k), u, y)
    return np.append(u, curve(u[0] + (u[-1] - u[0]) * c / 64).T)


def draw_parametric(d: Drawing, function: str) -> Drawn:
    degree = d.pick(3, 3, 1, 2, 4, 5)
    knots = draw_places(d, degree + d.integer(2, 5))
    options = draw_weights(d, len(knots)) | d.some(by_chords=True)
    kinds: list[Options] = [{}, {"s": LOOSE}, {"closed": True}]
    options |= d.pick(*kinds) | ({} if degree == 3 else {"k": degree})
    if function == "make_splprep" and "s" not in options:  # it interpolates only without weights
        options.pop("w", None)
    values = draw_values(d, (d.integer(2, 3), len(knots)))
    return [index(knots), values, index(d.rng().integers(0, 65, 5))], options


def _evaluating(tck: str, order: str = "") -> str:
    return f"{MODULE}.splev(c / 8, {tck}, {order}ext=ext)"


_TCK = "(a / 8, numpy.pad(b, (0, k + 1)), k)"
_DATA = "a / 8, b.take([*range(shapes[0][0] - 1), 0]) if closed else b, w=w, k=k"
_ENDS = "xb=a[0] / 8 - 1 if widened else omitted, xe=a[-1] / 8 + 1 if widened else omitted"
_BOX = "w=w, k=k, bbox=[a[0] / 8 - 1, a[-1] / 8 + 1] if widened else omitted, ext=ext"
_PERIODIC = "bc_type='periodic' if closed else omitted"
_RESIDUAL = "numpy.sum(((1 if w is None else w) * (curve(a / 8) - b)) ** 2)"
_COUNT = "shapes[0][0]"
_OF_CLASSES = f"""
if query == 'value':
    curve(c / 8, nu=nu)
elif query == 'derivative':
    curve.derivative(n=nu)(c / 8)
elif query == 'antiderivative':
    curve.antiderivative(n=nu)(c / 8)
elif query == 'integral':
    numpy.array([curve.integral(*ends) for ends in {STRETCHES}])
elif query == 'derivatives':
    numpy.array([curve.derivatives(x) for x in c / 8])
elif query == 'roots':
    numpy.sort(curve.roots())"""
_WITH_RESIDUAL = f"""{_OF_CLASSES}
else:
    numpy.round(({_RESIDUAL} + curve.get_residual()) / 2 / (s or {_COUNT}), 2)"""


def _of_functions(tck: str, ratio: str = f"{_RESIDUAL} / s") -> str:
    """FITPACK stops within 0.1% of `s`."""
    return f"""\
tck = {tck}
if query == 'residual':
    curve = {MODULE}.BSpline(*tck)
    numpy.round({ratio}, 2)
else:
    {_evaluating("tck", "der=nu, ")}"""


def _along_curve(arguments: str, evaluation: str) -> str:
    return f"""\
data = b.take([*range(shapes[0][0] - 1), 0], 1) if closed else b
curve, u = FUNCTION(data, w=w, u=omitted if by_chords else a / 8, k=k, {arguments})
x = u[0] + (u[-1] - u[0]) * c / 64
numpy.append(u, {evaluation})"""


_GIVEN_KNOTS = f"task={given('inner', '-1')}, t={given('inner', '[x / 8 for x in inner]')}"
_LAST_KNOTS = f"list(FUNCTION(a / 8, b, w=w, k=k, s=s, {_ENDS}))[-1]"
_SHARED: Options = {"dtypes": FULL_FLOATS}

OPS = [
    interpolation_op(
        "fitpack_spline",
        of_knots,
        draw_of_knots,
        {
            "splev": f"FUNCTION(c / 8, {_TCK}, der=nu, ext=ext)",
            "splder splantider": _evaluating(f"FUNCTION({_TCK}, n=nu)"),
            "splint": f"numpy.array([FUNCTION(*ends, {_TCK}) for ends in {STRETCHES}])",
            "sproot": f"numpy.sort(FUNCTION({_TCK}))",
            "spalde": f"numpy.array(FUNCTION(c / 8, {_TCK}))",
            "insert": _evaluating(f"FUNCTION(knot / 8, {_TCK}, m=times)", "der=nu, "),
        },
        **_SHARED,
    ),
    interpolation_op(
        "fitpack_fit",
        fit,
        draw_fit,
        {
            "UnivariateSpline": f"curve = FUNCTION(a / 8, b, {_BOX}, s=s){_WITH_RESIDUAL}",
            "InterpolatedUnivariateSpline": f"curve = FUNCTION(a / 8, b, {_BOX}){_OF_CLASSES}",
            "LSQUnivariateSpline": (
                f"curve = FUNCTION(a / 8, b, [x / 8 for x in inner], {_BOX}){_OF_CLASSES}"
            ),
            "splrep": _of_functions(
                f"FUNCTION({_DATA}, {_ENDS}, s=s, {_GIVEN_KNOTS}, per=closed)",
                f"{_RESIDUAL} / (s or {_COUNT} - (2 * {_COUNT}) ** 0.5)",
            ),
            "make_splrep": _of_functions(f"FUNCTION({_DATA}, {_ENDS}, s=s, {_PERIODIC}).tck"),
            "generate_knots": _of_functions(
                f"{MODULE}.make_lsq_spline(a / 8, b, {_LAST_KNOTS}, k=k, w=w).tck",
                f"max({_RESIDUAL} / s, 1.0)",
            ),
        },
        {"query": (*QUERIES, "derivatives", "residual")},
        **_SHARED,
    ),
    interpolation_op(
        "parametric_spline",
        parametric,
        draw_parametric,
        {
            "splprep": _along_curve("s=s + 0, per=closed", f"{MODULE}.splev(x, curve)"),
            "make_splprep": _along_curve(f"s=s, {_PERIODIC}", "curve(x)"),
        },
        **_SHARED,
    ),
]
