"""Factorisations. Where signs, order or pivots are free, the factors are held to invariants.

The call works an invariant out with the library's own product, and its derivative so passes
through the factorisation's.
"""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
from flint import acb_mat, arb

from difffuzz.catalogue.linalg.declare import (
    SYMMETRIC,
    by_invariants,
    gap,
    least_singular_value,
    of_matrices,
    rectangles,
    size_of,
    square,
    squares,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius, identity, singular_values
from difffuzz.exact.number import Ball
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Shape
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Op, ResultDtype, Scale

PIVOT_GROWTH = 4


def factorisation(
    name: str,
    calls: list[str],
    invariants: Mapping[str, str],
    length: Callable[[Matrix], Ball],
    shapes: Mapping[str, Callable[[int, int], Shape]] | None = None,
    *,
    is_square: bool = False,
    is_symmetric: bool = False,
    **details: Any,
) -> Op:
    """An invariant called "product" gives the matrix, one that ends in "unitary" gives the
    identity, and any other gives zeros. Their shape is square unless `shapes` says otherwise."""

    def shape(a: Shape, *, invariant: str) -> Shape:
        rows, columns = square(a) if is_square or is_symmetric else a
        given = {"product": lambda *sides: sides, **(shapes or {})}.get(invariant)
        return given(rows, columns) if given else (min(a),) * 2

    def truth(a: Matrix, *, invariant: str) -> Matrix:
        if invariant == "product":
            return matrices.hermitian(a) if is_symmetric else a
        sides = shape((a.nrows(), a.ncols()), invariant=invariant)
        return identity(*sides) * int(invariant.endswith("unitary"))

    def scale(a: Matrix, *, invariant: str) -> Scale:
        is_unitary = invariant.endswith("unitary")
        return Scale(
            arb(a.nrows() + a.ncols()) if is_unitary else size_of(a) * PIVOT_GROWTH, length(a)
        )

    details |= {"arguments": squares() if is_square else rectangles}
    details |= {"arguments": squares(drawn.hermitian), **SYMMETRIC} if is_symmetric else {}
    details |= {"choices": {"invariant": tuple(invariants)}}
    return of_matrices(
        name, truth, *by_invariants(calls, invariants), shape=shape, scale=scale, **details
    )


def from_dependence(a: Matrix) -> Ball:
    """How far its leading columns are from being dependent."""
    values = singular_values(matrices.leading_columns(a))
    return gap([*values[-1:], arb(0)], a)


def from_equal_eigenvalues(a: Matrix) -> Ball:
    """Less than their gap, as the eigenvectors of a matrix that is not normal move faster."""
    least = gap(matrices.rough_eigenvalues(a), a)
    return least * (least / frobenius(a)) ** 2 if least > 0 else least


def cholesky(a: Matrix, *, upper: bool = False) -> Matrix:
    lower = matrices.cholesky(matrices.hermitian(a))
    return adjoint(lower) if upper else lower


def of_cholesky(a: Matrix, *, eps: float) -> Scale:
    least = least_singular_value(a, eps)
    return Scale(size_of(a) / least * frobenius(a).sqrt(), least)


def reflections(a: Matrix, tau: Matrix) -> list[Matrix]:
    vectors, side = matrices.triangle(a, upper=False, unit=True), a.nrows()
    columns = [acb_mat(side, 1, column) for column in vectors.transpose().tolist()]
    return [
        identity(side) - v * adjoint(v) * t for v, t in zip(columns, tau.entries(), strict=False)
    ]


def householder_product(a: Matrix, b: Matrix) -> Matrix:
    return ormqr(a, b, identity(a.nrows(), a.ncols()))


def ormqr(a: Matrix, b: Matrix, c: Matrix, *, transpose: bool = False) -> Matrix:
    whole = prod(reflections(a, b), start=identity(a.nrows()))
    return (adjoint(whole) if transpose else whole) * c


def of_reflections(a: Matrix, b: Matrix, c: Matrix | None = None) -> Scale:
    sizes = (1 + frobenius(each - identity(a.nrows())) for each in reflections(a, b))
    other = arb(1) if c is None else frobenius(c)
    return Scale(prod(sizes, start=other * a.nrows()), other.min(arb(1)))


def reflected(a: Shape, b: Shape, c: Shape | None = None) -> Shape:
    need(len(b) == 1 and a[0] >= a[1] >= b[0], "these are not reflectors")
    need(c is None or (len(c) == 2 and c[0] == a[0] and b[0] == a[1]), "the sides differ")
    return c or a


def reflectors(count: int) -> Any:
    def draw(d: Drawing) -> Drawn:
        rows = max(drawn.draw_side(d), 1)
        columns = d.integer(1, rows)
        a = drawn.draw_matrices(d, (rows, columns), is_scaled=False)
        lengths = 1 + (abs(np.tril(a.values, -1)) ** 2).sum(0)
        operands = [a, d.holding(2 / lengths), drawn.draw_matrices(d, (rows, d.side()))]
        return operands[:count], {}

    return drawing(draw)


REDUCED = "full_matrices=False"

OPS = [
    of_matrices(
        "cholesky",
        cholesky,
        "torch.linalg.cholesky(a, upper=upper)",
        "xp.linalg.cholesky(a, upper=upper)",
        "sp.linalg.cholesky(a, lower=not upper)",
        "jax.lax.linalg.cholesky",
        arguments=squares(drawn.definite),
        shape=square,
        scale=of_cholesky,
        choices={"upper": (True,)},
        **SYMMETRIC,
    ),
    factorisation(
        "qr",
        [
            "q, r = torch.linalg.qr(a)",
            "q, r = xp.linalg.qr(a)",
            'q, r = sp.linalg.qr(a, mode="economic")',
            f"q, r = jax.lax.linalg.qr(a, {REDUCED})",
        ],
        {"product": "q @ r", "unitary": "q.mT.conj() @ q", "triangle": "ns.tril(r, -1)"},
        from_dependence,
        {"triangle": lambda rows, columns: (min(rows, columns), columns)},
    ),
    factorisation(
        "lu",
        [
            "p, lower, upper = torch.linalg.lu(a)",
            "p, lower, upper = torch.lu_unpack(*torch.linalg.lu_factor(a))",
            "p, lower, upper = sp.linalg.lu(a)",
        ],
        {"product": "p @ lower @ upper", "triangle": "ns.tril(upper, -1)"},
        from_dependence,
        {"triangle": lambda rows, columns: (min(rows, columns), columns)},
    ),
    factorisation(
        "ldl",
        ["lower, blocks, order = scipy.linalg.ldl(a)"],
        {"product": "lower @ blocks @ lower.mT.conj()", "hermitian": "blocks - blocks.mT.conj()"},
        from_dependence,
        is_symmetric=True,
    ),
    factorisation(
        "svd",
        [f"u, s, vh = {x}.linalg.svd(a, {REDUCED})" for x in ("torch", "xp", "sp", "jax.lax")],
        {
            "product": "(u * s[..., None, :]) @ vh",
            "left-unitary": "u.mT.conj() @ u",
            "right-unitary": "vh @ vh.mT.conj()",
        },
        lambda a: gap([*singular_values(a), arb(0)], a),
    ),
    factorisation(
        "eigh",
        [
            *(f"w, v = {x}.linalg.eigh(a)" for x in ("torch", "xp", "sp")),
            "v, w = jax.lax.linalg.eigh(a)",
        ],
        {"product": "(v * w[..., None, :]) @ v.mT.conj()", "unitary": "v.mT.conj() @ v"},
        lambda a: gap(matrices.eigenvalues(a), a),
        is_symmetric=True,
    ),
    factorisation(
        "eig",
        [
            *(f"w, v = {x}.linalg.eig(a)" for x in ("torch", "xp", "scipy")),
            "w, v = jax.lax.linalg.eig(a, compute_left_eigenvectors=False)",
        ],
        {
            "residual": "(a + 0j) @ v - v * w[..., None, :]",
            "columns-unitary": "(v.mT.conj() @ v) * ns.eye(shapes[0][-1], dtype=v.dtype)",
        },
        from_equal_eigenvalues,
        is_square=True,
        result_dtype=ResultDtype.UNRULED,
    ),
    of_matrices(
        "householder_product",
        householder_product,
        "torch.linalg.householder_product",
        "jax.lax.linalg.householder_product",
        arguments=reflectors(2),
        shape=lambda a, b: reflected(a, b),
        scale=of_reflections,
        is_scalable=False,
    ),
    of_matrices(
        "ormqr",
        ormqr,
        "torch.ormqr(a, b, c, transpose=transpose)",
        "jax.lax.linalg.ormqr(a, b, c, transpose=transpose)",
        arguments=reflectors(3),
        shape=lambda a, b, c: reflected(a, b, c),
        scale=of_reflections,
        is_scalable=False,
        choices={"transpose": (True,)},
    ),
]
