"""Factorisations that hold eigenvectors or singular vectors."""

from flint import arb

from difffuzz.catalogue.linalg.declare import gap
from difffuzz.catalogue.linalg.invariants import (
    READS,
    Invariant,
    factorisation,
    from_equal_eigenvalues,
    from_equal_singular_values,
    in_one_triangle,
    the_identity,
    the_matrix,
    zeros,
)
from difffuzz.exact import matrices
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.ops.api import spelled
from difffuzz.ops.op import ResultDtype


@drawing
def tall(d: Drawing) -> Drawn:
    columns = d.integer(1, 3)
    return [drawn.draw_matrices(d, (columns + d.integer(0, 2), columns))], {}


def is_tall(case: Case) -> bool:
    rows, columns = case.operands[0].shape
    return rows >= columns > 0


def reads_one_triangle(case: Case) -> bool:
    return case.options["reads"] != "both"


def in_old_svd(arguments: str) -> str:
    """It gives the right singular vectors as columns."""
    return f"u, s, vh = (lambda u, s, v: (u, s, v.mH))(*torch.svd({arguments}))"


FEWER = "min(shapes[0][-2:])"
UPLO = 'UPLO="U" if reads == "upper" else "L"'
AVERAGED = 'symmetrize_input=reads == "both"'
SINGULAR_VALUES = Invariant("s", matrices.singular_values, "k")
REDUCED_SVD = {
    "product": the_matrix("(u * s[..., None, :]) @ vh"),
    "left-unitary": the_identity("u.mT.conj() @ u"),
    "right-unitary": the_identity("vh @ vh.mT.conj()"),
}
EIGH = {
    "product": the_matrix("(v * w[..., None, :]) @ v.mT.conj()"),
    "unitary": the_identity("v.mT.conj() @ v"),
}
UNIT_COLUMNS = the_identity("(v.mT.conj() @ v) * ns.eye(shapes[0][-1], dtype=v.dtype)")

OPS = [
    factorisation(
        "svd",
        [
            *(
                f"u, s, vh = {x}.linalg.svd(a, full_matrices=False)"
                for x in ("torch", "xp", "sp", "jax.lax")
            ),
            in_old_svd("a"),
        ],
        REDUCED_SVD,
        from_equal_singular_values,
    ),
    factorisation(
        "svd_complete",
        [
            *(f"u, s, vh = {x}.linalg.svd(a)" for x in ("torch", "xp")),
            "u, s, vh = jax.lax.linalg.svd(a, "
            'algorithm=jax.lax.linalg.SvdAlgorithm(algorithm or "default"))',
            in_old_svd("a, some=False"),
        ],
        {
            "product": the_matrix(f"(u[..., :{FEWER}] * s[..., None, :]) @ vh[..., :{FEWER}, :]"),
            "left-unitary": the_identity("u.mT.conj() @ u", "mm"),
            "right-unitary": the_identity("vh @ vh.mT.conj()", "nn"),
            "values": SINGULAR_VALUES,
        },
        choices={"algorithm": ("QR",)},
        result_dtype=ResultDtype.UNRULED,
    ),
    factorisation(
        "svd_hermitian",
        ["u, s, vh = xp.linalg.svd(a, hermitian=True)"],
        {**REDUCED_SVD, "values": SINGULAR_VALUES},
        from_equal_singular_values,
        is_symmetric=True,
        result_dtype=ResultDtype.UNRULED,
    ),
    factorisation(
        "polar_factors",
        ["u, p, steps, has_converged = jax.lax.linalg.qdwh(a)"],
        {
            "product": the_matrix("u @ p * has_converged"),
            "unitary": the_identity("u.mT.conj() @ u"),
            "hermitian": zeros("p - p.mT.conj()"),
            "definite": Invariant(
                "ns.trace(p)",
                lambda a: sum(matrices.singular_values(a), arb(0)),
                "",
            ),
        },
        needs_full_rank=True,
        arguments=tall,
        requires=is_tall,
    ),
    factorisation(
        "eigh",
        [
            *(f"w, v = {x}.linalg.eigh(a)" for x in ("torch", "xp", "sp")),
            "v, w = jax.lax.linalg.eigh(a)",
        ],
        EIGH,
        lambda a: gap(matrices.eigenvalues(a), a),
        is_symmetric=True,
    ),
    factorisation(
        "eigh_as_read",
        [
            spelled(f"w, v = torch.linalg.eigh(a, {UPLO})", takes=reads_one_triangle),
            spelled(f"w, v = numpy.linalg.eigh(a, {UPLO})", takes=reads_one_triangle),
            f"w, v = jax.numpy.linalg.eigh(a, {UPLO}, {AVERAGED})",
            f'v, w = jax.lax.linalg.eigh(a, lower=reads != "upper", {AVERAGED}, '
            'sort_eigenvalues=invariant == "values")',
        ],
        {**EIGH, "values": Invariant("w", matrices.eigenvalues, "k")},
        is_square=True,
        arguments=in_one_triangle(drawn.hermitian),
        choices={"reads": READS},
        result_dtype=ResultDtype.UNRULED,
    ),
    factorisation(
        "eig",
        [
            *(f"w, v = {x}.linalg.eig(a)" for x in ("torch", "xp", "scipy")),
            "w, v = jax.lax.linalg.eig(a, compute_left_eigenvectors=False)",
        ],
        {
            "residual": zeros("(a + 0j) @ v - v * w[..., None, :]"),
            "columns-unitary": UNIT_COLUMNS,
        },
        from_equal_eigenvalues,
        is_square=True,
        result_dtype=ResultDtype.UNRULED,
    ),
    factorisation(
        "eig_left",
        [
            "w, v = jax.lax.linalg.eig(a, compute_right_eigenvectors=False, "
            "enable_eigvec_derivs=True)"
        ],
        {
            "residual": zeros("v.mT.conj() @ a - w[..., None] * v.mT.conj()"),
            "columns-unitary": UNIT_COLUMNS,
        },
        from_equal_eigenvalues,
        is_square=True,
        result_dtype=ResultDtype.COMPLEX,
    ),
    factorisation(
        "schur",
        ["t, q = jax.lax.linalg.schur(a)"],
        {
            "product": the_matrix("q @ t @ q.mT.conj()"),
            "unitary": the_identity("q.mT.conj() @ q"),
            # A real matrix keeps a block of two rows for each pair of complex eigenvalues.
            "triangle": zeros("ns.tril(t, -1 if ns.iscomplexobj(t) else -2)"),
        },
        is_square=True,
    ),
]
