"""Pseudo-inverses and least squares, of matrices whose rank is beyond doubt."""

from flint import arb

from difffuzz.catalogue.linalg.declare import of_matrices, rectangles
from difffuzz.catalogue.linalg.solves import conditioned, has_plain_right_side, solution, systems
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, singular_values
from difffuzz.exact.number import Ball, Unspecified
from difffuzz.ops.api import spelled
from difffuzz.ops.op import Scale

# The libraries' default cut-offs differ, and lie where rounding decides. So each is given this.
CUT_OFF = 1e-4
CUT_OFF_MARGIN = 30


def kept_values(a: Matrix) -> list[Ball]:
    """The singular values over the cut-off. The others have to be zeros."""
    kept = [x for x in singular_values(a) if not x.is_zero()]
    if kept and not kept[-1] > kept[0] * CUT_OFF * CUT_OFF_MARGIN:
        raise Unspecified("a singular value near the cut-off or under it")
    return kept


def pinv(a: Matrix) -> Matrix:
    kept_values(a)
    return matrices.pseudo_inverse(a)


def of_least_squares(a: Matrix, b: Matrix | None = None) -> Scale:
    return conditioned(a, b, [arb(1), *kept_values(a)][-1])


OPS = [
    of_matrices(
        "pinv",
        pinv,
        f"torch.linalg.pinv(a, rtol={CUT_OFF})",
        f"xp.linalg.pinv(a, rtol={CUT_OFF})",
        f"scipy.linalg.pinv(a, rtol={CUT_OFF})",
        arguments=rectangles,
        shape=lambda a: a[::-1],
        scale=of_least_squares,
    ),
    of_matrices(
        "lstsq",
        lambda a, b: pinv(a) * b,
        f"torch.linalg.lstsq(a, b, {CUT_OFF}, driver=driver).solution",
        spelled(
            f"xp.linalg.lstsq(a, b, {CUT_OFF})[0]",
            takes=lambda case: len(case.operands[0].shape) == 2,
        ),
        f"scipy.linalg.lstsq(a, b, {CUT_OFF}, lapack_driver=driver)[0]",
        arguments=systems(is_square=False),
        shape=solution,
        scale=of_least_squares,
        requires=has_plain_right_side,
        choices={"driver": ("gelsd", "gelss")},
    ),
]
