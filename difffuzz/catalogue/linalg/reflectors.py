"""Householder reflectors: the products of given ones, and the factorisations that give them."""

from math import prod

import numpy as np
from flint import acb_mat, arb

from difffuzz.catalogue.linalg.declare import of_matrices
from difffuzz.catalogue.linalg.invariants import (
    READS,
    factorisation,
    in_one_triangle,
    the_identity,
    the_matrix,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius, identity
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Shape
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Scale


def reflections(a: Matrix, tau: Matrix) -> list[Matrix]:
    vectors, side = matrices.triangle(a, upper=False, unit=True), a.nrows()
    columns = [acb_mat(side, 1, column) for column in vectors.transpose().tolist()]
    return [
        identity(side) - v * adjoint(v) * t for v, t in zip(columns, tau.entries(), strict=False)
    ]


def householder_product(a: Matrix, b: Matrix) -> Matrix:
    return ormqr(a, b, identity(a.nrows(), a.ncols()))


def ormqr(a: Matrix, b: Matrix, c: Matrix, *, transpose: bool = False, left: bool = True) -> Matrix:
    whole = prod(reflections(a, b), start=identity(a.nrows()))
    whole = adjoint(whole) if transpose else whole
    return whole * c if left else c * whole


def of_reflections(a: Matrix, b: Matrix, c: Matrix | None = None) -> Scale:
    sizes = (1 + frobenius(each - identity(a.nrows())) for each in reflections(a, b))
    other = arb(1) if c is None else frobenius(c)
    return Scale(prod(sizes, start=other * a.nrows()), other.min(arb(1)))


def reflected(a: Shape, b: Shape) -> Shape:
    need(b[1:] in ((), (1,)) and a[0] >= a[1] >= b[0], "these are not reflectors")
    return a


def multiplied(a: Shape, b: Shape, c: Shape, *, left: bool = True) -> Shape:
    rows, columns = reflected(a, b)
    need(len(c) == 2 and c[not left] == rows and b[0] == columns, "the sides differ")
    return c


def has_one_batch(case: Case) -> bool:
    return len({x.shape[:-2] for x in case.operands}) == 1


def reflectors(*, with_factor: bool) -> Arguments:
    """In a batch, the scalars of each matrix are a column."""

    def draw(d: Drawing) -> Drawn:
        rows = max(drawn.draw_side(d), 1)
        batch, columns = drawn.draw_batch(d, rows), d.integer(1, rows)
        a = drawn.draw_matrices(d, (*batch, rows, columns), is_scaled=False)
        lengths = 1 + (abs(np.tril(a.values, -1)) ** 2).sum(-2)
        count = columns if with_factor or d.flip() else d.integer(1, columns)
        scalars = 2 / lengths[..., :count]
        if np.iscomplexobj(a.values):  # any of these is unitary, and most are not Hermitian
            scalars = scalars * (1 + np.exp(1j * d.rng().uniform(-2, 2, scalars.shape))) / 2
        operands, options = (
            [a, d.holding(scalars[..., None] if batch else scalars)],
            d.some(left=False),
        )
        if not with_factor:
            return operands, {}
        sides = (d.side(), rows) if options else (rows, d.side())
        return [*operands, drawn.draw_matrices(d, (*batch, *sides))], options

    return drawing(draw)


def eye(rows: str, columns: str = "", more: str = "") -> str:
    return f"ns.eye({rows}, {columns or rows}, {more}dtype=a.dtype)"


def with_q(call: str, vectors: str, scalars: str = "tau") -> str:
    """The product of the reflectors in closed form, as NumPy has no function for it."""
    weighted = f"v, t = {vectors}, {scalars}[..., None]; tv = t * v.mT.conj()"
    steps = "ns.eye(v.shape[-1], dtype=a.dtype) + ns.triu(tv @ v, 1)"
    return f"{call}; {weighted}; q = {eye(ROWS)} - v @ ns.linalg.solve({steps}, tv)"


ROWS, FEWER = "shapes[0][-2]", "min(shapes[0][-2:])"
SCALARS = "b[..., 0] if shapes[1][1:] else b"
BELOW_DIAGONAL = f"ns.tril(packed, -1)[..., :{FEWER}] + {eye(ROWS, FEWER)}"
BELOW_BAND = f"ns.tril(packed, -2)[..., :-1] + {eye(ROWS, f'{ROWS} - 1', '-1, ')}"
ABOVE_BAND = f"ns.flip(ns.triu(packed, 2)[..., 1:] + {eye(ROWS, f'{ROWS} - 1')}, -1)"
UNITARY = the_identity("q.mT.conj() @ q", "mm")
SIMILAR = "q @ ({}) @ q.mT.conj()"
BESIDE = f"({eye(ROWS, f'{ROWS} - 1', '-1, ')} * beside[..., None, :]) @ {eye(f'{ROWS} - 1', ROWS)}"
PACKED_BESIDE = 'ns.tril(ns.triu(packed if reads == "lower" else packed.mT, -1), -1)'

OPS = [
    of_matrices(
        "householder_product",
        householder_product,
        f"torch.linalg.householder_product(a, {SCALARS})",
        f"jax.lax.linalg.householder_product(a, {SCALARS})",
        arguments=reflectors(with_factor=False),
        shape=reflected,
        scale=of_reflections,
        requires=has_one_batch,
        is_scalable=False,
    ),
    of_matrices(
        "ormqr",
        ormqr,
        f"torch.ormqr(a, {SCALARS}, c, left=left, transpose=transpose)",
        f"jax.lax.linalg.ormqr(a, {SCALARS}, c, left=left, transpose=transpose)",
        arguments=reflectors(with_factor=True),
        shape=multiplied,
        scale=of_reflections,
        requires=has_one_batch,
        is_scalable=False,
        choices={"transpose": (True,)},
    ),
    factorisation(
        "qr_raw",
        [
            with_q("packed, tau = torch.geqrf(a)", BELOW_DIAGONAL),
            with_q('raw, tau = xp.linalg.qr(a, mode="raw"); packed = raw.mT', BELOW_DIAGONAL),
        ],
        {"product": the_matrix("q @ ns.triu(packed)"), "unitary": UNITARY},
    ),
    factorisation(
        "hessenberg",
        [with_q("packed, tau = jax.lax.linalg.hessenberg(a)", BELOW_BAND)],
        {"product": the_matrix(SIMILAR.format("ns.triu(packed, -1)")), "unitary": UNITARY},
        is_square=True,
        requires=lambda case: case.operands[0].shape[-1] > 0,
    ),
    factorisation(
        "tridiagonal",
        [
            with_q(
                "packed, diagonal, beside, tau = "
                'jax.lax.linalg.tridiagonal(a, lower=reads == "lower")',
                f'{BELOW_BAND} if reads == "lower" else {ABOVE_BAND}',
                '(tau if reads == "lower" else ns.flip(tau, -1))',
            )
            + f'; band = {PACKED_BESIDE} if invariant == "packed" else {BESIDE}'
        ],
        {
            "product": the_matrix(
                SIMILAR.format(f"band + band.mT + {eye(ROWS)} * diagonal[..., None]")
            ),
            "packed": the_matrix(SIMILAR.format(f"band + band.mT + {eye(ROWS)} * packed")),
            "unitary": UNITARY,
        },
        is_square=True,
        arguments=in_one_triangle(drawn.hermitian, READS[:2]),
        choices={"reads": READS[:2]},
        requires=lambda case: case.operands[0].shape[-1] > 0,
    ),
]
