"""Factorisations into triangular matrices."""

from math import prod

import numpy as np

from difffuzz.catalogue.linalg.declare import (
    SYMMETRIC,
    least_singular_value,
    of_matrices,
    size_of,
    square,
    squares,
)
from difffuzz.catalogue.linalg.invariants import (
    READS,
    Invariant,
    as_read,
    factorisation,
    from_dependence,
    in_one_triangle,
    the_gram_matrix,
    the_identity,
    the_matrix,
    zeros,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case, Index
from difffuzz.model.dtypes import FULL_FLOATS, Array, Shape
from difffuzz.ops.api import spelled, when
from difffuzz.ops.gathers import Gathered, Indices, need
from difffuzz.ops.op import Op, ResultDtype, Scale
from difffuzz.oracles.reference import Reference


def cholesky(a: Matrix, *, upper: bool = False) -> Matrix:
    lower = matrices.cholesky(matrices.hermitian(a))
    return adjoint(lower) if upper else lower


def of_cholesky(a: Matrix, *, eps: float) -> Scale:
    least = least_singular_value(a, eps)
    return Scale(size_of(a) / least * frobenius(a).sqrt(), least)


def reads_its_own_triangle(case: Case) -> bool:
    return case.options["reads"] == ("upper" if case.options.get("upper") else "lower")


def updated(a: Matrix, b: Matrix) -> Matrix:
    factor = matrices.triangle(a, upper=True)
    return adjoint(factor) * factor + b * adjoint(b)


def updated_shape(a: Shape, b: Shape) -> Shape:
    need(b == a[:1], "the vector is not as long as the matrix")
    return square(a)


@drawing
def factor_and_vector(d: Drawing) -> Drawn:
    side = max(drawn.draw_side(d), 1)
    a, b = (drawn.draw_matrices(d, (side, n), is_scaled=False).values for n in (side, 1))
    return [d.holding(np.triu(a, 1) + np.diag(1 + abs(np.diag(a)))), d.holding(b[:, 0])], {}


def is_a_factor(case: Case) -> bool:
    values = case.operands[0].values
    return values.ndim == 2 and not (np.tril(values, -1).any() or (np.diag(values) <= 0).any())


@drawing
def row_swaps(d: Drawing) -> Drawn:
    batch, size = d.shape([0, 1, 2], most=0), d.side() + d.side()
    count = d.pick(size, d.integer(1, size))
    swaps = d.rng().integers(np.arange(count), size, (*batch, count))
    return [Index(swaps.astype("int32"))], {"size": size}


def permutations(a: Indices, *, size: int) -> Gathered:
    need(a.ndim and 0 < a.shape[-1] <= size, "there are more swaps than rows, or none")
    need(((a >= 0) & (a < size)).all() and a.dtype == "int32", "these are not pivots")
    return Gathered((*a.shape[:-1], size), [])


def swapped_rows(pivots: Array, *, size: int) -> Array:
    orders = np.tile(np.arange(size), (prod(pivots.shape[:-1]), 1))
    for order, swaps in zip(orders, pivots.reshape(-1, pivots.shape[-1]), strict=True):
        for row, other in enumerate(swaps):
            order[[row, other]] = order[[other, row]]
    return orders.reshape(*pivots.shape[:-1], size)


def unpermuted(product: str, order: str, axis: int) -> Invariant:
    places = f"ns.expand_dims(ns.argsort({order}), {-3 - axis})"
    return the_matrix(f"ns.take_along_axis({product}, {places}, {axis})")


FEWER = "min(shapes[0][-2:])"
UNIT_LOWER = f"ns.tril(lu, -1)[..., :{FEWER}] + ns.eye(shapes[0][-2], {FEWER}, dtype=a.dtype)"
PACKED_PRODUCT = f"({UNIT_LOWER}) @ ns.triu(lu)[..., :{FEWER}, :]"
DIAGONAL = "abs(ns.linalg.diagonal(r))"

OPS = [
    of_matrices(
        "cholesky",
        cholesky,
        "torch.linalg.cholesky(a, upper=upper)",
        "xp.linalg.cholesky(a, upper=upper)",
        "sp.linalg.cholesky(a, lower=not upper)",
        "jax.lax.linalg.cholesky",
        "torch.linalg.cholesky_ex(a, upper=upper)[0]",
        "torch.cholesky(a, upper=upper)",
        arguments=squares(drawn.definite, to_invert=True),
        shape=square,
        scale=of_cholesky,
        choices={"upper": (True,)},
        **SYMMETRIC,
    ),
    of_matrices(
        "cholesky_as_read",
        lambda a, *, reads, upper=False: cholesky(as_read(a, reads), upper=upper),
        spelled(
            "numpy.linalg.cholesky(a, upper=upper)", implies="reads", takes=reads_its_own_triangle
        ),
        spelled(
            'jax.numpy.linalg.cholesky(a, upper=upper, symmetrize_input=reads == "both")',
            takes=lambda case: when(reads="both")(case) or when(reads="lower", upper=False)(case),
        ),
        spelled(
            'jax.lax.linalg.cholesky(a, symmetrize_input=reads == "both")',
            takes=lambda case: case.options["reads"] != "upper",
        ),
        arguments=in_one_triangle(drawn.definite),
        shape=square,
        scale=lambda a, *, reads, eps: of_cholesky(as_read(a, reads), eps=eps),
        choices={"reads": READS, "upper": (True,)},
        differentiable=False,
    ),
    of_matrices(
        "cholesky_update",
        updated,
        "r = ns.triu(jax.lax.linalg.cholesky_update(a, b)); r.mT @ r",
        arguments=factor_and_vector,
        shape=updated_shape,
        scale=lambda a, b: Scale((size_of(a) + size_of(b)) ** 2, frobenius(a)),
        requires=is_a_factor,
        dtypes=FULL_FLOATS,
        differentiable=False,
    ),
    factorisation(
        "qr",
        [
            "q, r = torch.linalg.qr(a)",
            "q, r = xp.linalg.qr(a)",
            'q, r = sp.linalg.qr(a, mode="economic")',
            "q, r = jax.lax.linalg.qr(a, full_matrices=False)",
            "q, r = torch.qr(a)",
        ],
        {
            "product": the_matrix("q @ r"),
            "unitary": the_identity("q.mT.conj() @ q"),
            "triangle": zeros("ns.tril(r, -1)", "kn"),
        },
        from_dependence,
    ),
    factorisation(
        "qr_complete",
        [
            *(f'q, r = {x}.linalg.qr(a, mode="complete")' for x in ("torch", "xp")),
            "q, r = jax.lax.linalg.qr(a)",
            "q, r = torch.qr(a, some=False)",
        ],
        {
            "product": the_matrix("q @ r"),
            "unitary": the_identity("q.mT.conj() @ q", "mm"),
            "triangle": zeros("ns.tril(r, -1)", "mn"),
        },
    ),
    factorisation(
        "qr_triangle",
        ['r = torch.linalg.qr(a, mode="r")[1]', 'r = xp.linalg.qr(a, mode="r")'],
        {"gram": the_gram_matrix("r.mT.conj() @ r"), "triangle": zeros("ns.tril(r, -1)", "kn")},
    ),
    factorisation(
        "qr_pivoted",
        ["q, r, order = jax.lax.linalg.qr(a, pivoting=True, full_matrices=False)"],
        {
            "product": unpermuted("q @ r", "order", -1),
            "unitary": the_identity("q.mT.conj() @ q"),
            "triangle": zeros("ns.tril(r, -1)", "kn"),
            # LAPACK picks its pivots by norms that it only estimates.
            "descending": zeros(
                f"ns.triu({DIAGONAL}[..., None, :] - 1.01 * {DIAGONAL}[..., None]).clip(0)"
            ),
        },
        result_dtype=ResultDtype.UNRULED,
    ),
    factorisation(
        "lu",
        [
            "p, lower, upper = torch.linalg.lu(a)",
            "p, lower, upper = torch.lu_unpack(*torch.linalg.lu_factor(a))",
            "p, lower, upper = sp.linalg.lu(a)",
            spelled("p, lower, upper = torch.lu_unpack(*torch.lu(a))", path="torch.lu"),
            spelled(
                "p, lower, upper = torch.lu_unpack(*torch.linalg.lu_factor_ex(a)[:2])",
                path="torch.linalg.lu_factor_ex",
            ),
        ],
        {
            "product": the_matrix("p @ lower @ upper"),
            "triangle": zeros("ns.tril(upper, -1)", "kn"),
            "unit": the_identity("ns.triu(lower)", "mk"),
        },
        from_dependence,
    ),
    factorisation(
        "lu_packed",
        [spelled("lu, pivots, order = jax.lax.linalg.lu(a)", is_secondary=True)],
        {
            "product": unpermuted(PACKED_PRODUCT, "order", -2),
            "pivots": unpermuted(
                PACKED_PRODUCT, "jax.lax.linalg.lu_pivots_to_permutation(pivots, shapes[0][-2])", -2
            ),
        },
        from_dependence,
    ),
    Op(
        "pivots_to_permutation",
        "linalg",
        arguments=row_swaps,
        gather=permutations,
        spellings=[
            "jax.lax.linalg.lu_pivots_to_permutation(a, size)",
            "torch.lu_unpack(torch.zeros((*shapes[0][:-1], size, shapes[0][-1])), a + 1, "
            "unpack_data=False)[0].argmax(-2)",
        ],
        oracles=[Reference(swapped_rows)],
        result_dtype=ResultDtype.WHOLE,
    ),
    factorisation(
        "ldl",
        ["lower, blocks, order = scipy.linalg.ldl(a)"],
        {
            "product": the_matrix("lower @ blocks @ lower.mT.conj()"),
            "hermitian": zeros("blocks - blocks.mT.conj()"),
        },
        from_dependence,
        is_symmetric=True,
    ),
]
