"""Curves that are given by their coefficients: of powers, Bernstein polynomials or B-splines."""

from math import comb, factorial, perm
from typing import Any

import numpy as np

from difffuzz.catalogue.defined import with_options_of
from difffuzz.catalogue.interpolation.declare import (
    MODULE,
    Options,
    draw_batch,
    draw_places,
    draw_values,
    increasing,
    index,
    interpolation_op,
    places,
    solved,
)
from difffuzz.catalogue.interpolation.piecewise import MAX_DEGREE, Piecewise, b_splines
from difffuzz.catalogue.interpolation.queries import (
    ASKING,
    CHOICES,
    EARLY,
    answer,
    draw_query,
    order_of,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, kind
from difffuzz.ops.gathers import Indices, need

# How each class's curve may come about, other than from its constructor.
WAYS = {
    "PPoly": ("fast", "extended", "from Bernstein", "from B-splines"),
    "BPoly": ("fast", "extended", "from powers", "from derivatives"),
    "BSpline": ("fast", "refined", "design matrix", "element"),
}


def from_bernstein(x: Array, coefficients: Array) -> Piecewise:
    degree = len(coefficients) - 1
    powers = [
        comb(degree, i) * np.diff(coefficients, i, axis=0)[0].T / np.diff(x) ** i
        for i in range(degree + 1)
    ]
    return Piecewise(x, np.stack([each.T for each in powers], 1))


def from_derivatives(x: Array, known: Array) -> Piecewise:
    """Each piece has the least degree that gives it these derivatives at both of its ends."""
    count = known.shape[1]
    need(len(known) == len(x) and count <= 3, "it needs derivatives at each break")
    orders, powers = range(count), np.arange(2 * count)
    rows = [[factorial(i) * (i == j) for j in powers] for i in orders]
    rows += [[perm(j, i) for j in powers] for i in orders]
    pieces = []
    for i, width in enumerate(np.diff(x)):
        right = np.concatenate([(end.T * width ** powers[:count]).T for end in known[i : i + 2]])
        pieces.append((solved(np.array(rows, float), right).T / width**powers).T)
    return Piecewise(x, np.array(pieces))


def spline_of(knots: Array, coefficients: Array, degree: int) -> Piecewise:
    """Coefficients beyond the last B-spline are ignored."""
    return b_splines(places(knots), degree).combined(coefficients[: len(knots) - degree - 1])


@with_options_of(answer)
def curve_of(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    way: str = "plain",
    k: int = 3,
    knot: int = 0,
    times: int = 1,
    **query: Any,
) -> Array:
    """Inserting `knot` so many `times` leaves the curve as it is."""
    axis, asked = query.get("axis", 0), query["query"]
    need(way in ("plain", *WAYS[function]) and axis >= 0, "there is no such way")
    need(not axis or way in ("plain", "refined", "from Bernstein", "from powers"), "it has no axis")
    if way == "element":
        need(asked == "value" and b.shape == (1,) and not query.get("nu"), "it is one B-spline")
        need((a[0] <= c).all() and (c < a[-1]).all(), "the docs differ on what lies outside it")
        degree = len(increasing(a)) - 2
        padded = np.pad(a, degree, "edge")
        return answer(spline_of(padded, np.eye(2 * degree + 1)[degree] * b, degree), c, **query)
    if function == "BSpline" or way == "from B-splines":
        curve = spline_of(a, np.moveaxis(b, axis, 0), k)
        is_clamped = a[0] == a[k] and a[-1] == a[-k - 1]
        need(is_clamped or order_of(asked, query.get("nu")) >= 0 or asked == "integral", "no start")
        if way == "from B-splines":
            need(is_clamped and b.ndim == 1 and asked != "roots", "its breaks are all the knots")
            need((a[0] <= c).all() and (c < a[-1]).all(), "its outer pieces have no width")
        if way == "refined":
            need(a[k] < knot < a[-k - 1] and 0 < times <= k - (a == knot).sum(), "no room for it")
        if way == "design matrix":
            need(asked == "value" and c.ndim == 1 and not query.get("nu"), "it gives only values")
            need(query.get("extrapolate") or not curve.is_outside(c / 8).any(), "it would raise")
        return answer(curve, c, True, function == "BSpline", **query)
    x = increasing(a) if a[0] < a[-1] else -increasing(-a)
    if way == "from derivatives":
        need(a[0] < a[-1], "the breaks are not sorted")
        return answer(from_derivatives(x, b), c, **query)
    coefficients = np.moveaxis(b, (axis, axis + 1), (0, 1))
    need(coefficients.shape[1] == len(x) - 1 and len(coefficients) <= MAX_DEGREE, "it does not fit")
    need(way != "extended" or len(x) > 2, "there is no piece to add")
    if (function == "BPoly") != way.startswith("from"):
        return answer(from_bernstein(x, coefficients), c, **query)
    return answer(Piecewise(x, coefficients[::-1].swapaxes(0, 1)), c, **query)


def draw_knots(d: Drawing, degree: int, *, is_clamped: bool) -> Array:
    """Now and then with an inner one twice."""
    count = d.integer(2, 6)
    if is_clamped:
        knots = np.pad(draw_places(d, count), degree, "edge")
    else:
        knots = draw_places(d, count + 2 * degree)
    if count > 2 and degree > 1 and d.sometimes():
        knots = np.insert(knots, degree + 1, knots[degree + 1])
    return knots


def draw_curve(d: Drawing, function: str) -> Drawn:
    way, degree = d.pick("plain", "plain", "plain", *WAYS[function]), d.pick(3, 2, 1, 4, 5, 0)
    options: Options = {"way": way}
    is_spline = function == "BSpline" or way == "from B-splines"
    if way == "element":
        knots = draw_places(d, degree + 2)
        points = index(d.rng().integers(knots[0], knots[-1], 7))
        return [index(knots), draw_values(d, (1,)), points], options | {"query": "value"}
    if is_spline:
        knots = draw_knots(d, degree, is_clamped=way == "from B-splines" or d.flip())
        base, options["k"] = knots[degree : len(knots) - degree], degree
        core: tuple[int, ...] = (len(knots) - degree - 1 + (way == "plain" and d.sometimes()),)
    else:
        base = knots = draw_places(d, d.integer(2 + (way == "extended"), 6))
        core = (len(knots), d.integer(1, 3)) if "deriv" in way else (degree + 1, len(knots) - 1)
        knots = knots[::-1] if "deriv" not in way and d.sometimes() else knots
    if way in ("plain", "refined", "from Bernstein", "from powers"):
        values, placed = draw_batch(d, *core)
        options |= {name: x % len(values.shape) for name, x in placed.items()}
    else:
        values = draw_values(d, core + (() if is_spline else d.pick((), (2,))))
    has_roots = function == "PPoly" and values.shape == core and kind(d.dtype) == "float"
    points, query = draw_query(d, base, degree, has_roots=has_roots, least=0 if is_spline else -2)
    if way in ("design matrix", "from B-splines"):
        points = index(list(dict.fromkeys(points.values.clip(base[0], base[-1] - 1).ravel())))
    if way == "design matrix":
        query = {"query": "value"}
    if way == "refined":
        options |= {"knot": d.integer(int(base[0]) + 1, int(base[-1]) - 1), **d.some(times=2)}
    return [index(knots), values, points], options | query


def _polynomial(other: str, conversion: str, special: str) -> str:
    return f"""\
if way == 'plain':
    curve = FUNCTION(b, a / 8, axis=axis, {EARLY})
elif way == 'fast':
    curve = FUNCTION.construct_fast(b * numpy.ones(1), a / 8, {EARLY})
elif way == 'extended' and shapes[0][0] % 2:
    curve = FUNCTION(b[:, :1], a[:2] / 8, {EARLY})
    curve.extend(b[:, 1:], a[2:] / 8)
elif way == 'extended':
    curve = FUNCTION(b[:, -1:], a[-2:] / 8, {EARLY})
    curve.extend(b[:, :-1], a[:-2] / 8)
elif way in ('from Bernstein', 'from powers'):
    curve = FUNCTION.{conversion}({MODULE}.{other}(b, a / 8, axis=axis), {EARLY})
else:
    curve = FUNCTION.{special}, {EARLY}){ASKING}"""


_B_SPLINE = f"""\
if way == 'fast':
    curve = FUNCTION.construct_fast(a / 8, b * numpy.ones(1), k, {EARLY})
elif way == 'element':
    curve = lambda *x, **more: b * FUNCTION.basis_element(a / 8, {EARLY})(*x, **more)
elif way == 'design matrix':
    curve = lambda x, **more: FUNCTION.design_matrix(x, a / 8, k, extrapolate=extrapolate) @ b
else:
    curve = FUNCTION(a / 8, b, k, axis=axis, {EARLY})
if way == 'refined':
    curve = curve.insert_knot(knot / 8, m=times){ASKING}"""

OPS = [
    interpolation_op(
        "piecewise_polynomial",
        curve_of,
        draw_curve,
        {
            "PPoly": _polynomial("BPoly", "from_bernstein_basis", "from_spline((a / 8, b, k)"),
            "BPoly": _polynomial("PPoly", "from_power_basis", "from_derivatives(a / 8, b"),
            "BSpline": _B_SPLINE,
        },
        {**CHOICES, "way": ("plain", *dict.fromkeys(x for each in WAYS.values() for x in each))},
    )
]
