"""FITPACK's splines of two variables, over a rectangle or a sphere."""

from typing import Any

import numpy as np

from difffuzz.catalogue.interpolation.declare import (
    MODULE,
    Options,
    draw_places,
    draw_values,
    draw_weights,
    increasing,
    index,
    interpolation_op,
    places,
    solved,
    weights_of,
)
from difffuzz.catalogue.interpolation.fitpack import LOOSE
from difffuzz.catalogue.interpolation.grids import contracted, cut, draw_within
from difffuzz.catalogue.interpolation.piecewise import Piecewise, clamped, not_a_knot, periodic
from difffuzz.catalogue.interpolation.spline_fits import inner_knots
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.gathers import ArrayOption, Indices, need

HALF_TURN = 32  # on the sphere, places count these parts of it


def products(first: Array, second: Array) -> Array:
    return np.asarray(first[:, :, None] * second[:, None]).reshape(len(first), -1)


def mesh(first: Array, second: Array) -> Array:
    return np.stack(np.meshgrid(first, second, indexing="ij"), -1).reshape(-1, 2)


def least_squares(rows: Array, z: Array, w: Array, s: float | None) -> Array:
    """With `s`, this has to be smooth enough that FITPACK adds no knot."""
    need(z.shape == (len(rows),), "it needs a value at each place")
    coefficients = solved(w[:, None] * rows, w * z, 1e3)
    residual = np.sum((w * (rows @ coefficients - z)) ** 2)
    need(s is None or s > 1.01 * residual, "the knots are FITPACK's choice")
    return coefficients


def surface(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    query: str,
    kx: int = 3,
    ky: int = 3,
    nu: Shape | None = None,
    s: float | None = None,
    tx: Shape = (),
    ty: Shape = (),
    w: ArrayOption = None,
    widened: bool = False,
) -> Any:
    """A grid's places lie end to end. An integral is over the box that holds the points."""
    need(c.ndim == 2 and c.shape[1] == 2 and min(kx, ky) > 0, "there is no such surface")
    need(function != "bisplrep" or (query == "grid" and len(c) > 1), "it is asked on a grid")
    inner: list[Any] = [np.array(tx) / 8, np.array(ty) / 8]
    if function == "RectBivariateSpline":
        x, y = map(increasing, cut(a, b.shape))
        data, b = mesh(x, y), b.ravel()
        inner = inner if s else [not_a_knot(x, kx), not_a_knot(y, ky)]
        s = s or None
    else:
        data = places(a)
        need(data.shape == (len(b), 2), "it needs a value at each place")
        usual = {"SmoothBivariateSpline": len(b), "bisplrep": 0.0}.get(function)
        s = usual if s is None else s
    boxes = np.transpose([data.min(0) - widened, data.max(0) + widened])
    for box, knots in zip(boxes, (tx, ty), strict=True):
        inner_knots(box, knots)
    bases = [clamped(*each) for each in zip(boxes, inner, (kx, ky), strict=True)]
    rows = products(bases[0](data[:, 0]), bases[1](data[:, 1]))
    coefficients = least_squares(rows, b, weights_of(w, len(b)), s)
    coefficients = coefficients.reshape(bases[0].powers.shape[-1], -1)

    pairs = list(zip(bases, places(c).T, strict=True))
    need(not any(basis.is_outside(at).any() for basis, at in pairs), "the docs leave it open")
    if query == "integral":
        spans = [basis(at.max(), -1) - basis(at.min(), -1) for basis, at in pairs]
        return contracted(spans, coefficients)[0]
    dx, dy = nu or (0, 0)
    need(0 <= dx < kx and 0 <= dy < ky, "there is no such derivative")
    (across, x), (down, y) = pairs
    if query == "grid":
        return across(np.sort(x), dx) @ coefficients @ down(np.sort(y), dy).T
    return contracted([across(x, dx), down(y, dy)], coefficients)


def draw_surface(d: Drawing, function: str) -> Drawn:
    degrees, rng = d.pick((3, 3), d.integers(2, 1, 4), d.integers(2, 1, 3)), d.rng()
    axes = [draw_places(d, degree + d.integer(2, 4)) for degree in degrees]
    options: Options = {} if degrees == (3, 3) else {"kx": degrees[0], "ky": degrees[1]}
    if function == "RectBivariateSpline":
        data, values = np.concatenate(axes), draw_values(d, tuple(map(len, axes)))
        options |= {"s": LOOSE} if d.sometimes() else {}
    else:
        data = rng.permutation(mesh(*axes))
        data = (data + rng.integers(-1, 2, data.shape)).clip(data.min(0), data.max(0))
        values = draw_values(d, (len(data),))
        options |= draw_weights(d, len(data))
        if function == "LSQBivariateSpline":
            options |= {x: (int(y.mean()),) for x, y in zip(("tx", "ty"), axes, strict=True)}
        elif function == "SmoothBivariateSpline" and d.flip():  # the usual `s` is then loose
            values = d.holding(rng.uniform(-0.4, 0.4, len(data)))
        else:
            options["s"] = LOOSE
    options["query"] = d.pick("grid", *(() if function == "bisplrep" else _QUERIES))
    if options["query"] == "partial" or (options["query"] != "integral" and d.flip()):
        options["nu"] = tuple(d.integer(0, degree - 1) for degree in degrees)
    return [index(data), values, index(draw_within(d, axes, 0, (5,)))], options | d.some(
        widened=True
    )


def on_sphere(latitudes: Piecewise, knots: Array, points: Array, nu: Shape) -> Array:
    """The splines that have one value at each pole, and there the slope of a plane."""
    down = latitudes(points[:, 0], nu[0])
    around = periodic(knots, np.eye(len(knots))[:, :-1], 3)(points[:, 1], nu[1])
    waves = around @ np.transpose([np.cos(knots[:-1]), np.sin(knots[:-1])])
    poles = (down[:, [0, -1]] + down[:, [1, -2]]) * (nu[1] == 0)
    return np.hstack([poles, products(down[:, [1, -2]], waves), products(down[:, 2:-2], around)])


def sphere(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    nu: Shape = (0, 0),
    tt: Shape = (),
    tp: Shape = (),
    w: ArrayOption = None,
) -> Array:
    """On a grid it is judged along the grid's own latitudes, where the poles play no part."""
    need(
        c.ndim == 2 and c.min() >= 0 and (c.max(0) <= [HALF_TURN, 2 * HALF_TURN]).all(), "no angle"
    )
    need(len(nu) == 2 and set(nu) <= {0, 1, 2}, "there is no such derivative")
    unit = np.pi / HALF_TURN
    if function == "RectSphereBivariateSpline":
        u, v = cut(a, b.shape)
        need(np.isin(c[:, 0], u).all() and v[0] == 0 and nu[0] == 0, "a point is off the grid")
        circle = increasing(np.append(v, 2 * HALF_TURN)) * 8 * unit
        around = periodic(circle, np.eye(len(circle))[:, :-1], 3)(c[:, 1] * unit, nu[1])
        return contracted([1.0 * (c[:, :1] == u), around], b)
    need(a.shape == (b.size, 2), "it needs a value at each place")
    latitudes = clamped((0, np.pi), np.array(tt) * unit, 3)
    is_smooth = function == "SmoothSphereBivariateSpline"
    need(is_smooth or (tt and len(tp) > 2), "it needs knots")
    knots = increasing(np.array([0, *(tp or (16, 32, 48)), 2 * HALF_TURN])) * 8 * unit
    # The smoothest of them depends on the latitude alone.
    rows, at = (on_sphere(latitudes, knots, x * unit, y) for x, y in ((a, (0, 0)), (c, nu)))
    used = slice(2 if is_smooth else None)
    weights = weights_of(w, len(b))
    return np.asarray(at[:, used] @ least_squares(rows[:, used], b, weights, LOOSE))


def draw_sphere(d: Drawing, function: str) -> Drawn:
    rng = d.rng()
    u, v = np.arange(2, HALF_TURN, 4), np.arange(0, 2 * HALF_TURN, 8)
    points = rng.integers(1, [HALF_TURN, 2 * HALF_TURN], (5, 2))
    if function == "RectSphereBivariateSpline":
        u, v = u[: d.integer(5, 8)] + d.integer(0, 1), v + np.r_[0, rng.integers(-2, 3, 7)]
        points[:, 0] = rng.choice(u, len(points))
        operands = [index(np.r_[u, v]), draw_values(d, (len(u), len(v))), index(points)]
        return operands, d.some(nu=(0, d.integer(1, 2)))
    data = mesh(u, v + 2) + rng.integers(-1, 2, (len(u) * len(v), 2))
    options = draw_weights(d, len(data)) | d.some(nu=(d.integer(0, 2), 0))
    if function == "LSQSphereBivariateSpline":
        options |= {"tt": d.pick((15,), (10, 21)), "tp": d.pick((15, 33, 47), (12, 26, 38, 52))}
        options |= d.some(nu=d.integers(2, 0, 2))
    return [index(data), draw_values(d, (len(data),)), index(points)], options


_QUERIES = ("grid", "points", "partial", "integral")
_ORDERS = "dx=nu[0] if nu else omitted, dy=nu[1] if nu else omitted"
_ASKING = f"""
if query == 'grid':
    surface(*numpy.sort(c.T / 8), {_ORDERS})
elif query == 'points':
    surface.ev(*c.T / 8, {_ORDERS})
elif query == 'partial':
    surface.partial_derivative(*(nu or (0, 0)))(*c.T / 8, grid=False)
else:
    surface.integral(*numpy.sort(c.T / 8)[:, [0, -1]].ravel())"""
_BOX = "[x.min() - 1, x.max() + 1, y.min() - 1, y.max() + 1]"
_SHAPED = f"kx=kx, ky=ky, bbox={_BOX} if widened else omitted"
_SCATTERED = "x, y = a.T / 8\nsurface = FUNCTION(x, y, b"
_SIDES = ", ".join(
    f"{name}={edge} if widened else omitted"
    for name, edge in zip(("xb", "xe", "yb", "ye"), _BOX[1:-1].split(", "), strict=True)
)
_ANGLES = f"* (numpy.pi / {HALF_TURN})"
_ON_SPHERE = f".ev(*c.T {_ANGLES}, dtheta=nu[0], dphi=nu[1])"

OPS = [
    interpolation_op(
        "fitpack_surface",
        surface,
        draw_surface,
        {
            "RectBivariateSpline": "x, y = numpy.split(a / 8, [shapes[1][0]])\n"
            f"surface = FUNCTION(x, y, b, {_SHAPED}, s=s){_ASKING}",
            "SmoothBivariateSpline": f"{_SCATTERED}, w=w, {_SHAPED}, s=s){_ASKING}",
            "LSQBivariateSpline": f"{_SCATTERED}, [i / 8 for i in tx], [i / 8 for i in ty], w=w, "
            f"{_SHAPED}){_ASKING}",
            "bisplrep": f"{_SCATTERED}, w=w, kx=kx, ky=ky, s=s, {_SIDES})\n"
            f"{MODULE}.bisplev(*numpy.sort(c.T / 8), surface, {_ORDERS})",
        },
        {"query": _QUERIES},
        implies="query",
        dtypes=FULL_FLOATS,
    ),
    interpolation_op(
        "sphere_spline",
        sphere,
        draw_sphere,
        {
            "RectSphereBivariateSpline": (
                f"FUNCTION(*numpy.split(a {_ANGLES}, [shapes[1][0]]), b){_ON_SPHERE}"
            ),
            "SmoothSphereBivariateSpline": (
                f"FUNCTION(*a.T {_ANGLES}, b, w=w, s={LOOSE}){_ON_SPHERE}"
            ),
            "LSQSphereBivariateSpline": f"FUNCTION(*a.T {_ANGLES}, b, numpy.array(tt) {_ANGLES}, "
            f"numpy.array(tp) {_ANGLES}, w=w){_ON_SPHERE}",
        },
        dtypes=FULL_FLOATS,
    ),
]
