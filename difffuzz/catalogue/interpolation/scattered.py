"""Interpolation of scattered data: by its nearest point, over its triangles, or by radial bases."""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np

from difffuzz.catalogue.interpolation.cubics import cubic_spline
from difffuzz.catalogue.interpolation.declare import (
    Options,
    column,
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
from difffuzz.ops.gathers import Indices, check_size, need

CLOSE = 1e-9
MAX_SIMPLICES = 2**10
METHODS = {
    "LinearNDInterpolator": "linear",
    "NearestNDInterpolator": "nearest",
    "CloughTocher2DInterpolator": "cubic",
}

# Each kernel, and the least degree of the polynomial that goes with it.
KERNELS: dict[str, tuple[Callable[[Array], Any], int]] = {
    "thin_plate_spline": (lambda r: r**2 * np.log(np.where(r, r, 1)), 1),
    "linear": (lambda r: -r, 0),
    "cubic": (lambda r: r**3, 1),
    "quintic": (lambda r: -(r**5), 2),
    "multiquadric": (lambda r: -np.sqrt(1 + r**2), 0),
    "inverse_multiquadric": (lambda r: 1 / np.sqrt(1 + r**2), -1),
    "inverse_quadratic": (lambda r: 1 / (1 + r**2), -1),
    "gaussian": (lambda r: np.exp(-(r**2)), -1),
}
SHAPED = tuple(KERNELS)[4:]  # those that need `epsilon`
MAX_CANCELLED = 100  # by the terms of a result, beside the largest value


def distances(x: Array, y: Array, p: int = 2) -> Array:
    return np.asarray(np.linalg.norm(x[:, None] - y, p, -1))


def delaunay(x: Array) -> Array:
    """The simplices whose circumspheres hold no other point."""
    count, rank = x.shape
    check_size(comb(count, rank + 1), MAX_SIMPLICES)
    need(count > rank, "there are too few points")
    lifted, heights = np.column_stack([x, np.ones(count)]), (x**2).sum(1)
    corners = np.array(list(combinations(range(count), rank + 1)))
    corners = corners[np.abs(np.linalg.det(lifted[corners])) > CLOSE]
    planes = np.linalg.solve(lifted[corners], heights[corners][..., None])[..., 0]
    margins = heights - planes @ lifted.T
    is_empty = (margins > -CLOSE).all(1)
    is_unique = ((margins[is_empty] < CLOSE).sum(1) == rank + 1).all()
    need(is_empty.any() and is_unique, "there is no one triangulation")
    return np.asarray(corners[is_empty])


def least_bent(x: Array, y: Array, simplices: Array) -> Array:
    """The gradients with which the cubics along all the edges have the least squared curvature."""
    edges = {pair for corners in simplices.tolist() for pair in combinations(corners, 2)}
    rows, right = [], []
    for i, j in edges:
        step = x[j] - x[i]
        scale = np.linalg.norm(step) ** -1.5
        for near, far, rise in ((1, -1, 0), (3**0.5, 3**0.5, 2 * 3**0.5)):
            row = np.zeros(x.shape)
            row[i], row[j] = near * step, far * step
            rows.append(scale * row.ravel())
            right.append(scale * rise * (y[j] - y[i]))
    return solved(np.array(rows), np.array(right)).reshape(*x.shape, *y.shape[1:])


def over_simplices(x: Array, y: Array, points: Array, is_cubic: bool, fill: float) -> Array:
    """The docs define the cubic only along the edges, and not how it crosses them."""
    simplices = delaunay(x)
    inverses = np.linalg.inv(np.column_stack([x, np.ones(len(x))])[simplices])
    gradients = least_bent(x, y, simplices) if is_cubic else y
    result = np.full((len(points), *y.shape[1:]), fill, y.dtype)
    for i, point in enumerate(points):
        shares = np.append(point, 1) @ inverses
        best = shares.min(1).argmax()
        corners, share = simplices[best], shares[best]
        if share.min() < -CLOSE:
            continue
        if not is_cubic:
            result[i] = np.tensordot(share, y[corners], 1)
            continue
        need(share.min() < CLOSE, "the point is on no edge")
        result[i] = sum(
            t**2 * ((3 - 2 * t) * y[j] + np.tensordot(point - x[j], gradients[j], 1))
            for j, t in zip(corners, share, strict=True)
        )
    return result


def rescaled(x: Array, points: Array) -> tuple[Array, Array]:
    spans = np.ptp(x, axis=0)
    need(spans.all(), "the points lie in a plane")
    return x / spans, points / spans


def scattered(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    method: str,
    fill_value: float | None = None,
    rescale: bool = False,
    p: int = 2,
    within: float | None = None,
) -> Array:
    need(a.ndim == c.ndim == 2 and a.shape == (len(b), c.shape[1]), "the points do not fit")
    need(METHODS.get(function, method) == method and p in (1, 2), "there is no such method")
    need(a.shape[1] > 1 or function == "griddata", "it needs two dimensions")
    x, points = rescaled(places(a), places(c)) if rescale else (places(a), places(c))
    fill = np.nan if fill_value is None else fill_value
    if method == "nearest":
        gaps = distances(points, x, p)
        first, second = np.sort(gaps).T[:2]
        need((second - first > CLOSE).all() and (first != within).all(), "two points are as near")
        return np.where(column(first, b) < (within or np.inf), b[gaps.argmin(1)], np.nan)
    if method == "cubic" and a.shape[1] == 1:
        order = np.argsort(a[:, 0])
        curve = cubic_spline(increasing(a[order, 0], 4), b[order], (0, 0), None)
        return np.where(column(curve.is_outside(c / 8), b), fill, curve(c / 8))
    need(method == "linear" or a.shape[1] == 2, "the cubic is of two variables")
    return over_simplices(x, b, points, method == "cubic", fill)


def draw_cloud(d: Drawing, rank: int, count: int) -> Array:
    """One point in each of some cells, so that no two are close."""
    rng = d.rng()
    cells = np.array(list(product(range({1: count, 2: 4}.get(rank, 3)), repeat=rank)))
    return np.asarray(12 * rng.permutation(cells)[:count] + rng.integers(-15, -7, (count, rank)))


def draw_scattered(d: Drawing, function: str) -> Drawn:
    method = METHODS.get(function) or d.pick(*METHODS.values())
    rank, rng = d.pick(2, 2, 2 if method == "cubic" else 3, 1 + (function != "griddata")), d.rng()
    x = draw_cloud(d, rank, d.integer(rank + 3, 9))
    x *= 1 if rank == 1 else 4 * np.array([d.pick(1, 3), 1, 1][:rank])
    options: Options = {"method": method, **d.some(rescale=True)}
    mixes = rng.dirichlet(np.full(len(x), 0.5), 6) @ x
    points = np.vstack([mixes.astype(int), x[:1], x.max(0) + 3])
    if method == "cubic" and rank == 2:
        with suppress(ValueError):  # the case is then not valid
            triangles = delaunay(x / (np.ptp(x, 0) if "rescale" in options else 8))
            corners = rng.permuted(rng.choice(triangles, 6), axis=1)
            points[:6] = (x[corners[:, 0]] + 3 * x[corners[:, 1]]) // 4
    if function == "NearestNDInterpolator":
        options |= d.some(p=1, within=0.3 if "rescale" in options else 3.3)
    else:
        options |= d.some(fill_value=2.5)
    if function == "CloughTocher2DInterpolator":
        options |= d.some(converged=True)
    values = draw_values(d, (len(x), *d.pick((), (), (2,))))
    return [index(x), values, index(points)], options | d.some(apart=True)


def radial_sum(
    x: Array, y: Array, points: Array, kernel: Callable[..., Any], ridge: float, degree: int
) -> Array:
    """A kernel at each place, and a polynomial that their coefficients are orthogonal to."""
    need(degree <= 3, "the degree is too high")
    powers = [p for p in product(range(degree + 1), repeat=x.shape[1]) if sum(p) <= degree]
    centre, reach = x.mean(0), np.ptp(x) or 1

    def rows(at: Array) -> Array:
        monomials = [(((at - centre) / reach) ** p).prod(1) for p in powers]
        return np.column_stack([kernel(at, x), *monomials])

    top = rows(x) + ridge * np.eye(len(x), len(x) + len(powers))
    matrix = np.vstack([top, np.pad(top[:, len(x) :].T, [(0, 0), (0, len(powers))])])
    need(np.linalg.cond(matrix) < 1e8, "the conditions do not determine it well")
    coefficients = np.linalg.solve(
        matrix, np.pad(y.reshape(len(y), -1), [(0, len(powers)), (0, 0)])
    )
    terms = np.abs(np.vstack([top, rows(points)])) @ np.abs(coefficients)
    need(terms.max() <= MAX_CANCELLED * np.abs(y).max(), "its terms cancel")
    return np.asarray(rows(points) @ coefficients).reshape(-1, *y.shape[1:])


def radial(
    a: Indices,
    b: Array,
    c: Indices,
    *,
    function: str,
    kernel: str,
    epsilon: float | None = None,
    smoothing: float = 0.0,
    degree: int | None = None,
    neighbors: int | None = None,
    cityblock: bool = False,
) -> Array:
    need(a.ndim == c.ndim == 2 and a.shape == (len(b), c.shape[1]), "the points do not fit")
    need(a.shape[1] <= 3 and smoothing >= 0 and (epsilon is None or epsilon > 0), "no such basis")
    x, points = places(a), places(c)
    shape, least = KERNELS[kernel]
    if function == "Rbf":  # it divides by `epsilon`, has no polynomial, and has signs of its own
        need(kernel != "inverse_quadratic" and b.ndim <= 2 and b.shape[1:] != (1,), "it lacks that")
        spans = np.ptp(x, axis=0)
        need(spans.all(), "the points lie in a plane")
        width = epsilon or (spans.prod() / len(x)) ** (1 / len(spans))
        scale = 1 / width if kernel in SHAPED else 1
        sign = -1 if kernel in ("linear", "quintic", "multiquadric") else 1
        p = 1 if cityblock else 2
        return radial_sum(
            x, b, points, lambda u, v: sign * shape(scale * distances(u, v, p)), -smoothing, -1
        )

    def of_gaps(u: Array, v: Array) -> Any:
        return shape((epsilon or 1) * distances(u, v))

    degree = max(least, 0) if degree is None else degree
    if neighbors is None or neighbors >= len(x):
        return radial_sum(x, b, points, of_gaps, smoothing, degree)
    gaps = distances(points, x)
    need(neighbors > 0 and np.diff(np.sort(gaps))[:, neighbors - 1].all(), "two points are as near")
    nearest = zip(np.argsort(gaps)[:, :neighbors], points[:, None], strict=True)
    return np.concatenate(
        [radial_sum(x[i], b[i], at, of_gaps, smoothing, degree) for i, at in nearest]
    )


def draw_radial(d: Drawing, function: str) -> Drawn:
    rank, rng = d.pick(2, 1, 2, 3), d.rng()
    kernel = d.pick(*(x for x in KERNELS if function != "Rbf" or x != "inverse_quadratic"))
    x = draw_cloud(d, rank, d.integer(3, 5) if rank == 1 else d.integer(4 * rank - 1, 12))
    options: Options = {"kernel": kernel, **d.some(smoothing=d.pick(0.25, 2.0))}
    if (kernel in SHAPED and function != "Rbf") or d.flip():
        options["epsilon"] = d.pick(0.75, 1.5)
    if function == "Rbf":
        d.dtype = component(d.dtype)
        options |= {"cityblock": True} if d.sometimes() else {}
    else:
        options |= d.some(degree=d.integer(KERNELS[kernel][1], 2))
        options |= {"neighbors": len(x) - d.integer(0, 2)} if d.integer(0, 2) == 0 else {}
    points = rng.integers(x.min(0) - 2, x.max(0) + 3, (4, rank))
    values = draw_values(d, (len(x), *d.pick((), (), (2,))))
    return [index(x), values, index(np.vstack([points, x[:1]]))], options


# With the flag `apart`, each coordinate has an array of its own.
_POINTS = "(tuple(c.T / 8) if apart else c / 8)"
_FILLING = "fill_value=fill_value, rescale=rescale"
_RBF_NAME = "{'thin_plate_spline': 'thin_plate', 'inverse_multiquadric': 'inverse'}"

OPS = [
    interpolation_op(
        "scattered_interpolant",
        scattered,
        draw_scattered,
        {
            "LinearNDInterpolator": f"FUNCTION(a / 8, b, {_FILLING})({_POINTS})",
            "NearestNDInterpolator": "FUNCTION(a / 8, b, rescale=rescale)"
            f"({_POINTS}, p=p, distance_upper_bound=within)",
            "CloughTocher2DInterpolator": f"FUNCTION(a / 8, b, {_FILLING}, "
            "tol=1e-15 if converged else omitted, maxiter=4000 if converged else omitted)"
            f"({_POINTS})",
            "griddata": "FUNCTION(a / 8, b, "
            "tuple(c.T / 8) if apart or shapes[0][1] == 1 else c / 8, "
            f"method=omitted if method == 'linear' else method, {_FILLING})",
        },
        {"method": tuple(METHODS.values())},
        flags=["apart", "converged"],
        implies="method",
    ),
    interpolation_op(
        "radial_interpolant",
        radial,
        draw_radial,
        {
            "RBFInterpolator": "FUNCTION(a / 8, b, neighbors=neighbors, smoothing=smoothing, "
            "kernel=omitted if kernel == 'thin_plate_spline' else kernel, epsilon=epsilon, "
            "degree=degree)(c / 8)",
            "Rbf": "FUNCTION(*a.T / 8, b, epsilon=epsilon, smooth=smoothing, function=omitted "
            f"if kernel == 'multiquadric' else {_RBF_NAME}.get(kernel, kernel), "
            "norm='cityblock' if cityblock else omitted, "
            "mode='N-D' if shapes[1][1:] else omitted)(*c.T / 8)",
        },
        {"kernel": tuple(KERNELS)},
    ),
]
