"""One polynomial or rational function for all of the data."""

from math import factorial, perm
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from difffuzz.catalogue.interpolation.declare import (
    Options,
    along,
    at_axis,
    column,
    draw_batch,
    draw_places,
    draw_points,
    draw_values,
    increasing,
    index,
    interpolation_op,
    places,
    solved,
)
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import Array, component
from difffuzz.ops.gathers import Indices, need

MAX_NODES = 7  # the docs warn that more lose digits
REACH = 3  # in eighths, as the barycentric form is unstable far outside its nodes


def powers_at(eighths: Array, orders: Any, count: int) -> fmpq_mat:
    """Of each point, that derivative of each power."""
    pairs = zip(eighths.tolist(), np.broadcast_to(orders, len(eighths)).tolist(), strict=True)
    return fmpq_mat(
        [[perm(i, nu) * fmpq(x, 8) ** max(i - nu, 0) for i in range(count)] for x, nu in pairs]
    )


def through(nodes: Array, y: Array, points: Array, nu: int = 0) -> Array:
    """Where a node is repeated, its further values are derivatives. The weights are exact."""
    orders = [np.count_nonzero(nodes[:i] == x) for i, x in enumerate(nodes)]
    weights = powers_at(points, nu, len(y)) * powers_at(nodes, orders, len(y)).inv()
    return np.tensordot([[float(x) for x in row] for row in weights.tolist()], y, 1)


def blended(nodes: Array, y: Array, points: Array, degree: int) -> Array:
    """Floater and Hormann's mean of the polynomials through each run of nodes."""
    need(0 <= degree < len(nodes), "there is no such degree")
    runs = [slice(i, i + degree + 1) for i in range(len(nodes) - degree)]
    gaps = (points[:, None] - nodes) + 0.0
    shares = [  # times the product of all the gaps, so that a point may be a node
        gaps[:, : run.start].prod(1) * (-gaps[:, run.stop :]).prod(1) for run in runs
    ]
    pairs = zip(shares, runs, strict=True)
    total = sum(column(share, y) * through(nodes[run], y[run], points) for share, run in pairs)
    return np.asarray(total / column(np.sum(shares, 0), y))


def polynomial(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    axis: int = 0,
    nu: int | None = None,
    all_orders: bool = False,
    degree: int = 3,
) -> Array:
    """With `all_orders` it gives the first `nu` derivatives, counting the value."""
    need(a.ndim == 1 and len(a) <= MAX_NODES, "there are too many nodes")
    distinct = increasing(np.unique(a), 1) * 8
    is_krogh = function.lower().startswith("krogh")
    need((np.diff(a) >= 0).all() if is_krogh else len(distinct) == len(a), "a node is repeated")
    need(a.min() - REACH <= c.min() and c.max() <= a.max() + REACH, "a point is too far out")
    y, points = along(b, axis, len(a)), c.ravel()
    if function == "FloaterHormannInterpolator":
        increasing(a)
        return at_axis(blended(a, y, points, degree), c.shape, axis)
    need(0 <= (nu or 0) < len(a) + is_krogh and (nu or not all_orders), "there is no such order")
    need(function != "lagrange" or b.ndim == 1, "it takes one value at each node")
    if all_orders:
        return np.array([at_axis(through(a, y, points, i), c.shape, axis) for i in range(nu or 0)])
    return at_axis(through(a, y, points, nu or 0), c.shape, axis)


def draw_polynomial(d: Drawing, function: str) -> Drawn:
    nodes = draw_places(d, d.pick(4, 5, 3, 2, 6, 1))
    options: Options = {}
    if function == "FloaterHormannInterpolator":
        nodes = draw_places(d, d.integer(4, MAX_NODES))
        options |= d.some(degree=d.integer(0, len(nodes) - 1))
    elif function.lower().startswith("krogh") and d.flip():
        nodes = np.repeat(nodes, d.rng().integers(1, 4, len(nodes)))[:6]
    elif not function.lower().startswith("krogh") and d.flip():
        nodes = d.rng().permutation(nodes)
    points = index(draw_points(d, nodes, REACH, d.pick((7,), (2, 3))))
    if function == "lagrange":
        return [index(nodes), draw_values(d, nodes.shape), points], {}
    values, placed = draw_batch(d, len(nodes))
    if function != "FloaterHormannInterpolator" and len(nodes) > 1 and d.flip():
        options = {"nu": d.integer(1, min(len(nodes) - 1, 3)), **d.some(all_orders=True)}
    if function == "BarycentricInterpolator" and len(nodes) > 1:
        options |= d.pick({}, {"grown": True}, {"reset": True})
    return [index(nodes), values, points], options | placed


def greedy_rational(x: Array, y: Array, rtol: float, max_terms: int) -> tuple[Array, Array, Array]:
    """AAA's support points, values and weights: each step adds the point that is furthest off."""
    errors = np.abs(y - y.mean())
    chosen: list[int] = []
    while True:
        second, first = np.sort(errors)[-2:]
        need(first > 1.001 * second and 2 * len(chosen) < len(x) - 2, "the next step is open")
        chosen.append(int(errors.argmax()))
        rest = np.delete(np.arange(len(x)), chosen)
        cauchy = 1 / (x[rest, None] - x[chosen])
        _, singular, vectors = np.linalg.svd((y[rest, None] - y[chosen]) * cauchy)
        need(
            len(chosen) == 1 or singular[-2] - singular[-1] > singular[0] / 100, "weights are open"
        )
        weights, errors = vectors[-1].conj(), np.zeros(len(x))
        errors[rest] = np.abs(y[rest] - cauchy @ (weights * y[chosen]) / (cauchy @ weights))
        excess = errors.max() / (rtol * np.abs(y).max())
        need(not 0.9 < excess < 1.1 and np.abs(weights).min() > 0.01, "it may stop or go on")
        if excess < 1 or len(chosen) >= max_terms:
            return x[chosen], y[chosen], weights


def approximant(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    part: str = "value",
    rtol: float | None = None,
    max_terms: int = 100,
) -> Any:
    """Poles and roots are judged by their monic polynomial, and residues by partial fractions."""
    x, z = increasing(a, 4), places(c) + 0.25j  # off the axis, which a pole may lie on
    need(b.shape == x.shape and max_terms > 0 and (rtol is None or rtol > 0), "it does not fit")
    support, values, weights = greedy_rational(x, b, rtol or np.finfo(float).eps ** 0.75, max_terms)
    gaps = z[..., None] - support
    above, below = (weights * values / gaps).sum(-1), (weights / gaps).sum(-1)
    if part == "value":
        return above / below
    leading = weights * values if part == "roots" else weights
    need(len(support) > 1 and abs(leading.sum()) > np.abs(leading).sum() / 50, "one is far out")
    if part == "residues":
        return above / below - weights @ values / weights.sum()
    return (above if part == "roots" else below) * gaps.prod(-1) / leading.sum()


def draw_approximant(d: Drawing, function: str) -> Drawn:
    nodes = draw_places(d, d.integer(9, 12))
    values = draw_values(d, nodes.shape)
    options: Options = d.pick({"max_terms": d.integer(1, 4)}, {"rtol": 0.05}, {})
    if "max_terms" not in options:  # a rational function, which it finds in three steps
        residues, x = values.values[:3], nodes / 8
        exact = residues[0] + residues[1] / (x - x[2] - 0.2) + residues[2] / (x - x[-3] - 0.3)
        values = d.holding(exact + (1e-3 * values.values if options else 0))
    return [index(nodes), values, index(draw_points(d, nodes))], options | d.some(unclean=True)


def series(
    a: Array, b: Indices, *, function: str, m: int, n: int | None = None, centre: int = 0
) -> Array:
    """Of the polynomial with these rising coefficients. Padé's gives numerator and denominator."""
    x = places(b)
    need(a.ndim == 1 and len(a) <= MAX_NODES and m >= 0 and np.abs(x).max() <= 1, "too far out")
    if function == "approximate_taylor_polynomial":
        need(len(a) - 1 <= (m if n is None else n) >= m and abs(centre) <= 8, "it only estimates")
        need(max(m, n or 0) < MAX_NODES, "the order is too high")
        slopes = (np.polyval(np.polyder(a[::-1], i), centre / 8) for i in range(m + 1))
        return np.asarray(sum(y * x**i / factorial(i) for i, y in enumerate(slopes)))
    n = len(a) - 1 - m if n is None else n
    need(n >= 0 and m + n < len(a), "there are too few terms")
    count = m + n + 1
    shifted = np.array([np.pad(a, (i, 0))[:count] for i in range(m + 1)]).T
    unknowns = solved(np.hstack([np.eye(count, n + 1), -shifted[:, 1:]]), shifted[:, 0], 100)
    return np.array(
        [np.polyval(y[::-1], x) for y in (unknowns[: n + 1], np.r_[1, unknowns[n + 1 :]])]
    )


def draw_series(d: Drawing, function: str) -> Drawn:
    count, points = d.integer(2, 5), index(d.rng().integers(-8, 9, 6))
    if function == "pade":
        m = d.integer(0, count - 1)
        options = {"m": m, **d.some(n=d.integer(0, count - 1 - m))}
    else:
        d.dtype = component(d.dtype)
        options = d.pick({"m": count - 1}, {"m": d.integer(0, count - 1), "n": count})
        options["centre"] = d.integer(-8, 8)
    return [draw_values(d, (count,)), points], options


_DERIVATIVES = """
if all_orders:
    curve.derivatives(c / 8, der=nu)
elif nu == 1:
    curve.derivative(c / 8)
else:
    curve(c / 8) if nu is None else curve.derivative(c / 8, der=nu)"""
_BARYCENTRIC = """\
if grown:
    curve = FUNCTION(a[::2] / 8, b.take(range(0, shapes[0][0], 2), axis), axis=axis, rng=0)
    curve.add_xi(a[1::2] / 8, b.take(range(1, shapes[0][0], 2), axis))
elif reset:
    curve = FUNCTION(a / 8, wi=FUNCTION(a / 8, rng=0).wi)
    curve.set_yi(b, axis=axis + 0)
else:
    curve = FUNCTION(a / 8, b, axis=axis, rng=0)"""
_ORDERS = "der=list(range(nu)) if all_orders else omitted if nu is None else nu, axis=axis"
_AAA = """\
curve = FUNCTION(a / 8, b, rtol=rtol, max_terms=max_terms, clean_up=False if unclean else omitted)
z = c / 8 + 0.25j
if part == 'value':
    curve(z)
elif part == 'residues':
    (curve.residues() / (z[..., None] - curve.poles())).sum(-1)
else:
    (z[..., None] - (curve.poles() if part == 'poles' else curve.roots())).prod(-1)"""

OPS = [
    interpolation_op(
        "polynomial_interpolant",
        polynomial,
        draw_polynomial,
        {
            "KroghInterpolator": f"curve = FUNCTION(a / 8, b, axis=axis){_DERIVATIVES}",
            "BarycentricInterpolator": _BARYCENTRIC + _DERIVATIVES,
            "krogh_interpolate": f"FUNCTION(a / 8, b, c / 8, {_ORDERS})",
            "barycentric_interpolate": f"FUNCTION(a / 8, b, c / 8, {_ORDERS}, rng=0)",
            "lagrange": "FUNCTION(a / 8, b)(c / 8)",
            "FloaterHormannInterpolator": "FUNCTION(a / 8, b, d=degree, axis=axis)(c / 8)",
        },
        flags=["grown", "reset"],
    ),
    interpolation_op(
        "rational_approximant",
        approximant,
        draw_approximant,
        {"AAA": _AAA},
        {"part": ("value", "poles", "roots", "residues")},
        flags=["unclean"],
        dtypes=("float64", "complex128"),
    ),
    interpolation_op(
        "series_approximant",
        series,
        draw_series,
        {
            "pade": "numpy.array([x(b / 8) for x in FUNCTION(a, m, n=n)])",
            "approximate_taylor_polynomial": (
                "FUNCTION(numpy.poly1d(a[::-1]), centre / 8, m, 1.5, order=n)(b / 8)"
            ),
        },
    ),
]
