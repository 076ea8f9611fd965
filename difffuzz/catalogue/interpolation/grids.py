"""Tensor products: interpolation on a grid, and splines and polynomials of several variables.

The places along all the axes lie end to end in one operand.
"""

from collections.abc import Sequence

import numpy as np

from difffuzz.catalogue.defined import defined
from difffuzz.catalogue.interpolation.bases import draw_knots
from difffuzz.catalogue.interpolation.cubics import pchip
from difffuzz.catalogue.interpolation.declare import (
    FAMILY,
    MODULE,
    Options,
    draw_places,
    draw_points,
    draw_values,
    increasing,
    index,
    interpolation_op,
    places,
)
from difffuzz.catalogue.interpolation.piecewise import Piecewise, b_splines, interpolating
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape, component
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import Indices, need

DEGREES = {"linear": 1, "slinear": 1, "cubic": 3, "quintic": 5, "splinef2d": 3}
METHODS = ("linear", "nearest", "slinear", "cubic", "quintic", "pchip", "splinef2d")
SOLVED = ("slinear", "cubic", "quintic")  # by a solver, which is iterative unless one is given
FILLS = {"raise": np.nan, "nan": np.nan, "number": 2.5, "extrapolate": None}


def cut(a: Array, lengths: Sequence[int]) -> list[Array]:
    need(lengths and a.shape == (sum(lengths),), "the places do not fit the values")
    return np.split(a, np.cumsum(lengths)[:-1])


def cutting(length: str, module: str = "numpy") -> str:
    """As `cut` does, in a template. `length` is that of axis `i`."""
    ends = f"[sum([{length} for i in range(j)]) for j in range(1, shapes[2][-1])]"
    return f"tuple({module}.split(a / 8, {ends}))"


def contracted(rows: Sequence[Array], values: Array) -> Array:
    """For each point, the values weighed along each of their first axes by that axis's row."""
    result = np.tensordot(rows[0], values, 1)
    for each in rows[1:]:
        result = np.einsum("pi,pi...->p...", each, result)
    return result


def draw_within(d: Drawing, axes: Sequence[Array], reach: int, shape: Shape = (7,)) -> Array:
    """Points that are mostly inside along every axis."""
    reaches = [reach * (d.integer(0, len(axes) - 1) == 0) for _ in axes]
    return np.stack([draw_points(d, x, y, shape) for x, y in zip(axes, reaches, strict=True)], -1)


def on_grid(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    method: str = "linear",
    fill: str = "raise",
    nu: Shape | None = None,
) -> Array:
    need(c.ndim > 1 and b.ndim >= c.shape[-1], "the points do not fit the grid")
    points, axes = places(c).reshape(-1, c.shape[-1]).T, cut(a, b.shape[: c.shape[-1]])
    for i, x in enumerate(axes):
        axes[i], b = (x, b) if x[0] < x[-1] else (x[::-1], np.flip(b, i))
    pairs = list(zip(map(increasing, axes), points, strict=True))
    need(nu is None or (method in SOLVED and min(nu) >= 0), "it has no derivatives")
    if method == "nearest":
        middles = [((x[1:] + x[:-1]) / 2, at) for x, at in pairs]
        need(not any(np.isin(at, x).any() for x, at in middles), "two places are as near")
        result = b[tuple(np.searchsorted(x, at) for x, at in middles)]
    elif method == "pchip":  # the last axis first
        result = np.array(
            [_by_pchip(b, [(x, at[i]) for x, at in pairs]) for i in range(len(points.T))]
        )
    else:
        orders = zip(pairs, nu or (0,) * len(pairs), strict=True)
        curves = (
            (interpolating(x, np.eye(len(x)), DEGREES[method]), at, i) for (x, at), i in orders
        )
        result = contracted([curve(at, order) for curve, at, order in curves], b)
    is_outside = np.any([(at < x[0]) | (at > x[-1]) for x, at in pairs], 0)
    need(fill != "raise" or not is_outside.any(), "it would raise")
    if fill != "extrapolate":
        result[is_outside] = FILLS[fill]
    return result.reshape(c.shape[:-1] + result.shape[1:])


def _by_pchip(values: Array, coordinates: Sequence[tuple[Array, float]]) -> Array:
    for axis, (x, at) in reversed(list(enumerate(coordinates))):
        values = pchip(x, np.moveaxis(values, axis, 0))(at)[0]
    return values


def draw_on_grid(d: Drawing) -> Drawn:
    method, fill = d.pick("linear", "linear", "nearest", *METHODS), d.pick(*FILLS)
    rank, others = d.pick(2, 1, 2, 3), d.pick((), (), (2,))
    if method == "splinef2d":
        rank, others, fill = 2, (), "nan" if fill == "extrapolate" else fill
    if method in ("pchip", "splinef2d"):
        d.dtype = component(d.dtype)
    least = 4 if method == "pchip" else DEGREES.get(method, 1) + 1
    axes = [draw_places(d, least + d.integer(0, 4 - rank)) for _ in range(rank)]
    points = draw_within(d, axes, 5 * (fill != "raise"), d.pick((7,), (2, 3)))
    if method == "nearest":
        for x, at in zip(axes, np.moveaxis(points, -1, 0), strict=True):
            at += np.isin(2 * at, x[1:] + x[:-1])
    options: Options = {"method": method, "fill": fill}
    options |= {"late": True} if method != "splinef2d" and d.sometimes() else {}
    if method in SOLVED and "late" not in options:
        options |= d.some(direct=True)
        options |= {"nu": d.integers(rank, 0, min(DEGREES[method], 2))} if d.sometimes() else {}
    axes = [x[::-1] if d.integer(0, 6) == 6 else x for x in axes]
    values = draw_values(d, (*map(len, axes), *others))
    return [index(np.concatenate(axes)), values, index(points)], options


def is_in_jax(case: Case) -> bool:
    a, b, c = case.operands
    is_ascending = all(x[0] < x[-1] for x in cut(a.values, b.shape[: c.shape[-1]]))
    return is_ascending and case.options.get("method", "linear") in METHODS[:2]


def tensor_product(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    query: str,
    k: Shape = (),
    nu: Shape | None = None,
    extrapolate: bool = True,
) -> Array:
    """An integral is over the box between the first point and the last."""
    need(c.ndim == 2, "the points are no matrix")
    rank, points = c.shape[1], places(c).T
    if function == "NdPPoly":
        counts, pieces = b.shape[:rank], b.shape[rank : 2 * rank]
        axes = zip(cut(a, [x + 1 for x in pieces]), counts, pieces, strict=True)
        bases = [
            Piecewise(increasing(x), np.eye(m * n).reshape(m, n, -1)[:, ::-1]) for x, n, m in axes
        ]
        order = [x for i in range(rank) for x in (rank + i, i)]
        b = b.transpose(*order, *range(2 * rank, b.ndim))
        b = b.reshape(*np.multiply(counts, pieces), *b.shape[2 * rank :])
    else:
        need(len(k) == rank and query in ("value", "derivative"), "there is no such spline")
        knots = cut(a, [side + degree + 1 for side, degree in zip(b.shape, k, strict=False)])
        bases = [b_splines(places(x), degree) for x, degree in zip(knots, k, strict=True)]
    pairs = list(zip(bases, points, strict=True))
    is_outside = np.any([basis.is_outside(at) for basis, at in pairs], 0)
    need(min(nu or (0,)) >= 0 and (nu or query in ("value", "integral")), "there is no such order")
    if function == "bisplev":
        need(rank == b.ndim == 2 and query == "value" and not is_outside.any(), "it is no surface")
    if query == "integral":
        need(extrapolate or not is_outside.any(), "the docs do not say what lies outside")
        return np.asarray(
            contracted([basis(at[-1], -1) - basis(at[0], -1) for basis, at in pairs], b)[0]
        )
    sign = -1 if query == "antiderivative" else 1
    orders = zip(pairs, nu or (0,) * rank, strict=True)
    result = contracted([basis(at, sign * order) for (basis, at), order in orders], b)
    result[is_outside & (not extrapolate)] = np.nan
    return result


def draw_tensor_product(d: Drawing, function: str) -> Drawn:
    is_surface = function == "bisplev"
    rank, others = (2, ()) if is_surface else (d.pick(2, 1, 3), d.pick((), (2,)))
    degrees = d.integers(rank, is_surface, 5 - rank + is_surface)
    options: Options = {} if is_surface else d.some(extrapolate=False, late=True)
    if function == "NdPPoly":
        bases = axes = [draw_places(d, d.integer(2, 4)) for _ in degrees]
        shape = (*(x + 1 for x in degrees), *(len(x) - 1 for x in axes))
        query = d.pick("value", "derivative", "antiderivative", "integral")
    else:
        axes = [draw_knots(d, x, is_clamped=is_surface or d.flip()) for x in degrees]
        bases = [x[k : len(x) - k] for x, k in zip(axes, degrees, strict=True)]
        shape = tuple(len(x) - k - 1 for x, k in zip(axes, degrees, strict=True))
        query, options["k"] = d.pick("value", "value" if is_surface else "derivative"), degrees
    if query in ("derivative", "antiderivative") or (query == "value" and d.flip()):
        options["nu"] = tuple(d.integer(0, min(x - is_surface, 2)) for x in degrees)
    d.dtype = component(d.dtype) if is_surface else d.dtype
    points = draw_within(d, bases, 0 if is_surface else 4)
    operands = [index(np.concatenate(axes)), draw_values(d, shape + others), index(points)]
    return operands, options | {"query": query}


_SIDE = "shapes[1][i]"
_METHOD = "method=omitted if late or method == 'linear' else method"
_LATE_METHOD = "method=method if late else omitted"
_FILL_VALUE = (
    "fill_value=omitted if fill in ('raise', 'nan') else 2.5 if fill == 'number' else None"
)
_FILLING = f"bounds_error=omitted if fill == 'raise' else False, {_FILL_VALUE}"
_EARLY = "extrapolate=omitted if late or extrapolate else False"
_LATE = "extrapolate=False if late and not extrapolate else omitted"
_ASKING = f"""
if query == 'value':
    surface(c / 8, nu=nu, {_LATE})
elif query == 'derivative':
    surface.derivative(nu)(c / 8, {_LATE})
elif query == 'antiderivative':
    surface.antiderivative(nu)(c / 8, {_LATE})
else:
    surface.integrate(list(zip(c[0] / 8, c[-1] / 8)), {_LATE})"""
_KNOTS = cutting(f"{_SIDE} + k[i] + 1")
_BREAKS = cutting("shapes[1][shapes[2][-1] + i] + 1")
_ORDERS = "dx=nu[0] if nu else omitted, dy=nu[1] if nu else omitted"

OPS = [
    defined(
        "grid_interpolant",
        FAMILY,
        on_grid,
        draw_on_grid,
        [
            *spelled(
                f"{MODULE}.RegularGridInterpolator({cutting(_SIDE)}, b, {_METHOD}, {_FILLING}, "
                "solver=scipy.sparse.linalg.spsolve if direct else omitted)"
                f"(c / 8, {_LATE_METHOD}, nu=nu)",
                takes=lambda case: case.options.get("method") != "splinef2d",
            ),
            *spelled(
                f"{MODULE}.interpn({cutting(_SIDE)}, b, c / 8, "
                f"method=omitted if method == 'linear' else method, {_FILLING})"
            ),
            *spelled(
                f"jax.{MODULE}.RegularGridInterpolator({cutting(_SIDE, 'jax.numpy')}, b, "
                f"{_METHOD}, {_FILL_VALUE})(c / 8, {_LATE_METHOD})",
                takes=is_in_jax,
            ),
        ],
        shape=lambda a, b, c: c.shape[:-1] + b.shape[c.shape[-1] :],
        flags=["late", "direct"],
        choices={"method": METHODS, "fill": tuple(FILLS)},
    ),
    interpolation_op(
        "tensor_product_spline",
        tensor_product,
        draw_tensor_product,
        {
            "NdBSpline": f"surface = FUNCTION({_KNOTS}, b, k[0] if k == k[:1] * len(k) else k, "
            f"{_EARLY}){_ASKING}",
            "NdPPoly": f"surface = FUNCTION(b, {_BREAKS}, {_EARLY}){_ASKING}",
            "bisplev": "numpy.array("
            f"[FUNCTION(*x, [*{_KNOTS}, b.ravel(), *k], {_ORDERS}) for x in c / 8])",
        },
        {"query": ("value", "derivative", "antiderivative", "integral")},
        flags=["late"],
        implies="query",
    ),
]
