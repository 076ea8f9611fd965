"""Systems whose matrix is given by its bands, or by a row and a column."""

import numpy as np

from difffuzz.catalogue.hints import hinted
from difffuzz.catalogue.linalg.problems import drawings, storage
from difffuzz.catalogue.linalg.problems.declare import (
    MARGIN,
    choosing,
    norm,
    problem,
    provided,
    regular,
    sides_of,
    sizeable,
)
from difffuzz.catalogue.linalg.problems.drawings import held, normal
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.matrices import adjoint, hermitian
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import need

WHOLE = (32, 32)  # as cores: every axis belongs to the one problem


@drawing
def banded_systems(d: Drawing) -> Drawn:
    batch, side = drawings.batch(d), drawings.side(d)
    below, above = (1, 1) if d.sometimes() else (d.integer(0, min(side, 3)) for _ in range(2))
    a = normal(d, *batch, side, side) + np.eye(side) * d.pick(3, 0)
    bands = storage.to_bands(a, below, above, corners=d.pick(7, 0))
    return held(d, bands, drawings.right_side(d, batch, side), below=below)


def banded_solution(a: Shape, b: Shape, *, below: int = 0) -> Shape:
    need(0 <= below < sides_of("wn nk?", a, b)["w"], "there are not so many bands")
    return b


def solve_banded(a: Array, b: Array, *, below: int = 0) -> Array:
    return np.linalg.solve(regular(storage.from_bands(a, len(a) - 1 - below)), b)


def half_bands(d: Drawing, *, is_definite: bool = True) -> tuple[Array, drawings.Options]:
    side, options = drawings.side(d), d.some(lower=d.pick(True, True, False))
    a = hermitian(normal(d, *drawings.batch(d), side, side)) / 2
    a, width = drawings.dominant(a) if is_definite else a, min(d.pick(1, 2, 1, 3, 0), side - 1)
    lower = bool(options.get("lower"))
    return storage.to_half_bands(a, width, lower=lower, corners=d.pick(7, 0)), options


@drawing
def definite_bands(d: Drawing) -> Drawn:
    bands, options = half_bands(d)
    return held(d, bands, **options)


@drawing
def definite_banded_systems(d: Drawing) -> Drawn:
    bands, options = half_bands(d)
    return held(d, bands, drawings.right_side(d, bands.shape[:-2], bands.shape[-1]), **options)


def definite_solution(a: Shape, b: Shape, *, lower: bool = False) -> Shape:
    return banded_solution(a, b)


def solve_definite(a: Array, b: Array, *, lower: bool = False) -> Array:
    return np.linalg.solve(storage.positive_definite(storage.from_half_bands(a, lower=lower)), b)


def factor_shape(a: Shape, *, lower: bool = False) -> Shape:
    sides_of("wn", a)
    return a


def cholesky_banded(a: Array, *, lower: bool = False) -> Array:
    factor = np.linalg.cholesky(storage.positive_definite(storage.from_half_bands(a, lower=lower)))
    bands = storage.to_half_bands(factor if lower else adjoint(factor), len(a) - 1, lower=lower)
    return bands[:, ::-1] if lower else bands[::-1]


def toeplitz(column: Array, row: Array | None) -> Array:
    row = column.conj() if row is None else row
    steps = np.subtract.outer(np.arange(len(column)), np.arange(len(row)))
    return np.asarray(np.where(steps >= 0, column[steps.clip(0)], row[(-steps).clip(0)]))


@drawing
def toeplitz_problems(d: Drawing) -> Drawn:
    batch, rows, solving = drawings.batch(d), drawings.side(d), d.flip()
    columns = rows if solving or d.sometimes() else drawings.side(d)
    column, row = normal(d, *batch, rows), normal(d, *d.pick(batch, ()), columns)
    column[..., 0] += 2 * rows * solving
    lines = [column] if rows == columns and d.flip() else [column, row]
    return held(d, drawings.right_side(d, batch, columns), *lines, solving=solving)


def toeplitz_shape(a: Shape, b: Shape, c: Shape | None = None, *, solving: bool) -> Shape:
    sides = sides_of("nk? m n", a, b, c or b)
    need(not solving or sides["m"] == sides["n"], "the matrix is not square")
    return *b, *a[1:]


def by_toeplitz(a: Array, b: Array, c: Array | None = None, *, solving: bool) -> Array:
    matrix = toeplitz(b, c)
    if not solving:
        return sizeable(matrix @ a, norm(matrix) * abs(a).max())
    # Levinson's recursion solves each leading block in turn, with no pivoting.
    for side in range(1, len(b) + 1):
        regular(matrix[:side, :side], 1 / MARGIN, beside=norm(matrix))
    return np.linalg.solve(matrix, a)


@drawing
def circulant_systems(d: Drawing) -> Drawn:
    side, batch = drawings.side(d), d.pick((), (), (2,), (3,), (2, 3))
    column, right = (normal(d, *d.pick(batch, batch, ()), side) for _ in range(2))
    options: drawings.Options = d.some(singular="lstsq")
    if options and d.flip():  # an eigenvalue is then exactly zero
        column = np.round(2 * column)
        column[..., 0] -= column.sum(-1)
    if d.flip():
        axes = (
            d.axis(column.shape),
            d.axis(right.shape),
            d.axis(max(column.shape, right.shape, key=len)),
        )
        options |= zip(("caxis", "baxis", "outaxis"), axes, strict=True)
        return held(d, np.moveaxis(column, -1, axes[0]), np.moveaxis(right, -1, axes[1]), **options)
    return held(d, column, np.moveaxis(right, -1, 0), **options)


def circulant_shape(
    a: Shape, b: Shape, *, caxis: int = -1, baxis: int = 0, outaxis: int = 0
) -> Shape:
    need(a[caxis] == b[baxis], "the sides differ")
    lines = (np.moveaxis(np.empty(x), axis, -1) for x, axis in ((a, caxis), (b, baxis)))
    return np.moveaxis(np.broadcast_arrays(*lines)[0], -1, outaxis).shape


def solve_circulant(
    a: Array,
    b: Array,
    *,
    caxis: int = -1,
    baxis: int = 0,
    outaxis: int = 0,
    singular: str = "raise",
    tol: float = 0,
) -> Array:
    column, right = np.moveaxis(a, caxis, -1), np.moveaxis(b, baxis, -1)
    places = np.arange(column.shape[-1])
    matrix = column[..., np.subtract.outer(places, places)]
    u, values, vh = np.linalg.svd(matrix)
    is_clear = abs(values - tol) > MARGIN * values[..., :1]
    if not tol and singular == "lstsq":  # sums of a few whole numbers are exact in any dtype
        is_whole = len(places) <= 5 and (column == column.round()).all() and norm(a.ravel()) < 99
        is_clear[..., -1] |= is_whole & (column.sum(-1) == 0)
    is_kept = values > np.maximum(tol, MARGIN * values[..., :1])
    provided(is_clear.all() and (is_kept.all() or singular == "lstsq"))
    inverse = adjoint(u * np.where(is_kept, 1 / values, 0)[..., None, :] @ vh)
    solution = (inverse @ right[..., None])[..., 0]
    return np.moveaxis(sizeable(solution, abs(inverse).max() * abs(b).max()), -1, outaxis)


FACTOR = "scipy.linalg.cholesky_banded(a, lower=lower)"
LINES = "b if c is None else (b, c)"

OPS = [
    problem(
        "solve_banded",
        solve_banded,
        hinted("scipy.linalg.solve_banded((below, shapes[0][-2] - 1 - below), a, b)", "ab b"),
        arguments=banded_systems,
        shape=banded_solution,
    ),
    problem(
        "solve_definite_banded",
        solve_definite,
        hinted("scipy.linalg.solveh_banded(a, b, lower=lower)", "ab b"),
        hinted(f"scipy.linalg.cho_solve_banded(({FACTOR}, lower), b)", "b"),
        arguments=definite_banded_systems,
        shape=definite_solution,
    ),
    problem(
        "cholesky_banded",
        cholesky_banded,
        # Flipped, the bands have their unused corner under the diagonal.
        hinted(f"r = {FACTOR}; ns.triu(ns.flip(r, -1 if lower else -2))", "ab"),
        arguments=definite_bands,
        shape=factor_shape,
    ),
    problem(
        "by_toeplitz",
        by_toeplitz,
        hinted(f"scipy.linalg.solve_toeplitz({LINES}, a)", **choosing("solving", True)),
        hinted(
            f"scipy.linalg.matmul_toeplitz({LINES}, a, workers=workers)",
            **choosing("solving", False),
        ),
        arguments=toeplitz_problems,
        shape=toeplitz_shape,
        cores=(2, 1, 1),
        choices={"workers": (2,)},
    ),
    problem(
        "solve_circulant",
        solve_circulant,
        "scipy.linalg.solve_circulant("
        "a, b, singular=singular, tol=tol, caxis=caxis, baxis=baxis, outaxis=outaxis)",
        arguments=circulant_systems,
        shape=circulant_shape,
        cores=WHOLE,
        choices={"singular": ("lstsq", "raise"), "tol": (0.01, 0.01, 1.0)},
    ),
]
