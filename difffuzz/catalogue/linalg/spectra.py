"""Eigenvalues and singular values, and what follows from them: determinants, norms, functions."""

from dataclasses import replace
from math import prod
from typing import Any

from flint import arb

from difffuzz.catalogue.linalg.declare import (
    SYMMETRIC,
    gap,
    least_singular_value,
    of_matrices,
    one_number,
    rectangles,
    size_of,
    square,
    squares,
)
from difffuzz.catalogue.linalg.invariants import (
    READS,
    as_read,
    from_dependence,
    from_equal_eigenvalues,
    from_equal_singular_values,
    in_one_triangle,
)
from difffuzz.catalogue.linalg.least_squares import CUT_OFF, kept_values
from difffuzz.catalogue.linalg.spectral_factors import AVERAGED, UPLO, reads_one_triangle
from difffuzz.exact import functions, matrices
from difffuzz.exact.matrices import Matrix, frobenius, inverse, singular_values
from difffuzz.exact.number import Number, Unspecified
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import INTEGERS, Array, Shape
from difffuzz.ops.api import spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Accuracy, ResultDtype, Scale

MAX_EXPANDED = 3  # up to this side, a determinant may be its sum of products, whose terms cancel
NEAR_PI = 3.1

exact_determinant = matrices.on_matrices(lambda a: a.det())


def of_singular_values(a: Matrix) -> Scale:
    return Scale(size_of(a), from_equal_singular_values(a))


def of_any_matrix(a: Shape) -> Shape:
    need(len(a) == 2 and min(a), "the matrix is empty")
    return ()


def of_determinant(a: Matrix, *, eps: float) -> Scale:
    """The norm times that of the adjugate. NumPy goes by way of the logarithm, which costs more."""
    values, norm = singular_values(a), size_of(a)
    if not values or norm.is_zero():
        return Scale(arb(not values), arb(0))
    size = prod((x.max(norm * eps) for x in values[:-1]), start=norm)
    if len(values) <= MAX_EXPANDED:
        size = size.max(prod(sum(map(abs, row)) for row in a.tolist()))
    nonzero = [x for x in values if not x.is_zero()]
    length = nonzero[-1] if nonzero[-1] > norm * eps**0.5 else arb(0)
    return Scale(size * (1 + abs(size.log()) / 4), length)


def of_pivots(a: Matrix, *, eps: float) -> Scale:
    return of_determinant(a, eps=eps)._replace(length=from_dependence(a))


def slogdet(a: Matrix, *, part: int) -> Any:
    if (determinant := a.det()).contains(0):
        raise Unspecified("rounding decides whether the matrix is singular")
    return abs(determinant).log() if part else determinant / abs(determinant)


def logdet(at: Shape, a: Array) -> Number:
    determinant = matrices.entry(exact_determinant(a), at, [a])
    if not determinant.is_complex:
        return functions.log(determinant)
    if not abs(determinant.value.arg()) < NEAR_PI:
        raise Unspecified("rounding decides the side of the branch cut")
    return Number(determinant.value.log())


def of_logarithm(a: Matrix, *, eps: float) -> Scale:
    least = least_singular_value(a, eps)
    return Scale(size_of(a) / least + sum(abs(x.log()) for x in singular_values(a)), least)


def matrix_power(a: Matrix, *, n: int) -> Matrix:
    return prod(
        [a if n > 0 else inverse(a)] * abs(n) if n else [], start=matrices.identity(a.nrows())
    )


def of_power(a: Matrix, *, n: int, eps: float) -> Scale:
    if n >= 0:
        return Scale(n * a.nrows() * frobenius(a) ** n, frobenius(a))
    least = least_singular_value(a, eps)
    return Scale(-n * size_of(a) / least * least**n, least)


@drawing
def of_many_norms(d: Drawing) -> Drawn:
    """The norm decides which approximation of the exponential a library takes."""
    factor = 2 ** d.rng().uniform(-12, 3)
    return squares(lambda a: a * factor, is_scaled=False)(d.draw, d.scope)


def of_exponential(a: Matrix) -> Scale:
    """By the logarithmic norm, which bounds each of the squarings."""
    growth = max(matrices.eigenvalues(matrices.hermitian(a)), key=arb.mid, default=arb(0))
    return Scale((1 + size_of(a)) * growth.exp() * a.nrows(), arb(1))


@drawing
def small_squares(d: Drawing) -> Drawn:
    side = d.integer(1, 4)
    shape = (*drawn.draw_batch(d, side), side, side)
    return [d.array(shape) if d.sometimes() else d.holding(d.rng().integers(0, 4, shape))], {}


# Its formula needs to know whether the matrix is real, so it is put in afterwards.
LOGDET = of_matrices(
    "logdet",
    abs,
    "torch.logdet",
    arguments=squares(to_invert=True),
    shape=one_number,
    scale=of_logarithm,
)
POWERS = ("torch.linalg.matrix_power(a, n)", "xp.linalg.matrix_power(a, n)")

OPS = [
    of_matrices(
        "eigvalsh",
        lambda a: matrices.eigenvalues(matrices.hermitian(a)),
        "torch.linalg.eigvalsh",
        "xp.linalg.eigvalsh",
        "scipy.linalg.eigvalsh",
        arguments=squares(drawn.hermitian),
        shape=lambda a: square(a)[:1],
        scale=lambda a: Scale(size_of(a), gap(matrices.eigenvalues(a), a)),
        result_dtype=ResultDtype.COMPONENT,
        **SYMMETRIC,
    ),
    of_matrices(
        "eigvalsh_as_read",
        lambda a, *, reads: matrices.eigenvalues(as_read(a, reads)),
        spelled(f"torch.linalg.eigvalsh(a, {UPLO})", takes=reads_one_triangle),
        spelled(f"numpy.linalg.eigvalsh(a, {UPLO})", takes=reads_one_triangle),
        f"jax.numpy.linalg.eigvalsh(a, {UPLO}, {AVERAGED})",
        arguments=in_one_triangle(drawn.hermitian),
        shape=lambda a: square(a)[:1],
        scale=lambda a: Scale(size_of(a), arb(0)),
        result_dtype=ResultDtype.COMPONENT,
        choices={"reads": READS},
        differentiable=False,
    ),
    # The order is free, so the sums of their powers are judged. Those determine them.
    of_matrices(
        "eigvals",
        lambda a, *, n: matrix_power(a, n=n).trace(),
        *(f"({x}.linalg.eigvals(a) ** n).sum(-1)" for x in ("torch", "xp", "scipy")),
        spelled(
            "ns.linalg.trace(ns.linalg.matrix_power("
            "jax.lax.linalg.schur(a, compute_schur_vectors=False)[0], n))"
        ),
        arguments=squares(),
        shape=one_number,
        scale=lambda a, *, n: Scale(of_power(a, n=n, eps=0).size * 4, from_equal_eigenvalues(a)),
        result_dtype=ResultDtype.UNRULED,
        choices={"n": (1, 2, 3, 4, 5)},
    ),
    of_matrices(
        "svdvals",
        singular_values,
        "torch.linalg.svdvals",
        "xp.linalg.svdvals",
        "scipy.linalg.svdvals",
        "xp.linalg.svd(a, compute_uv=False)",
        "jax.lax.linalg.svd(a, compute_uv=False)",
        "torch.svd(a, compute_uv=False)[1]",
        arguments=rectangles,
        shape=lambda a: (min(a),),
        scale=of_singular_values,
        result_dtype=ResultDtype.COMPONENT,
    ),
    of_matrices(
        "matrix_rank",
        lambda a: len(kept_values(a)),
        f"torch.linalg.matrix_rank(a, rtol={CUT_OFF})",
        f"xp.linalg.matrix_rank(a, rtol={CUT_OFF})",
        arguments=rectangles,
        shape=of_any_matrix,
        scale=of_singular_values,
        result_dtype=ResultDtype.WHOLE,
    ),
    of_matrices(
        "det",
        lambda a: a.det(),
        "torch.linalg.det",
        "xp.linalg.det",
        "sp.linalg.det",
        arguments=squares(),
        shape=one_number,
        scale=of_determinant,
    ),
    replace(LOGDET, formula=logdet),
    # The packed factors are judged in full by way of `lu_solve`.
    of_matrices(
        "lu_factor",
        lambda a: abs(a.det()),
        *(
            f"abs(ns.linalg.diagonal({call}(a)[0]).prod(-1))"
            for call in ("torch.linalg.lu_factor", "sp.linalg.lu_factor", "jax.lax.linalg.lu")
        ),
        "abs(ns.linalg.diagonal("
        "torch.lu_unpack(*torch.linalg.lu_factor(a), unpack_pivots=False)[2]).prod(-1))",
        arguments=squares(),
        shape=one_number,
        scale=of_pivots,
        result_dtype=ResultDtype.COMPONENT,
    ),
    of_matrices(
        "slogdet",
        slogdet,
        "torch.linalg.slogdet(a)[part]",
        "jax.numpy.linalg.slogdet(a, method=method)[part]",
        "numpy.linalg.slogdet(a)[part]",
        arguments=squares(),
        shape=one_number,
        scale=of_logarithm,
        result_dtype=ResultDtype.UNRULED,
        choices={"part": (1, 0), "method": ("lu", "qr")},
    ),
    of_matrices(
        "matrix_power",
        matrix_power,
        *POWERS,
        arguments=squares(),
        shape=square,
        scale=of_power,
        choices={"n": (2, 3, 1, 0, 4, 7, -1, -2)},
    ),
    of_matrices(
        "matrix_power_of_integers",
        matrix_power,
        *POWERS,
        arguments=small_squares,
        shape=square,
        scale=of_power,
        accuracy=Accuracy.EXACT,
        dtypes=INTEGERS,
        choices={"n": (2, 3, 1, 0, 4, 7)},
        is_scalable=False,
    ),
    of_matrices(
        "matrix_exp",
        lambda a: a.exp(),
        "torch.linalg.matrix_exp",
        "sp.linalg.expm",
        arguments=of_many_norms,
        shape=square,
        scale=of_exponential,
        is_scalable=False,
    ),
]
