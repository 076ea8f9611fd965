"""The `info` of torch's `_ex` functions: 0, or the step at which a factorisation breaks down."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.linalg.declare import is_hermitian, of_matrices, one_number
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, build, frobenius, singular_values
from difffuzz.exact.number import Unspecified
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.dtypes import Array
from difffuzz.ops.op import Op, ResultDtype, Scale

MARGIN = 1e-3  # of the norm. Nearer to zero, rounding decides
MOST_NORM = 1e6  # and beyond it or its inverse, so may the dtype's range


def is_clear(value: Any, a: Matrix) -> bool:
    return bool(abs(value) > frobenius(a) * MARGIN and 1 / MOST_NORM < frobenius(a) < MOST_NORM)


def first_indefinite_minor(a: Matrix) -> int:
    for side in range(1, a.nrows() + 1):
        least = matrices.eigenvalues(build(side, side, lambda i, j: a[i, j]))[0]
        if not is_clear(least, a):
            raise Unspecified("a leading minor that is singular, or nearly so")
        if least < 0:
            return side
    return 0


def first_zero_pivot(a: Matrix) -> int:
    """Only a column of zeros is sure to give one."""
    for count, column in enumerate(a.transpose().tolist(), 1):
        if all(x.is_zero() for x in column):
            return count
        if not is_clear(singular_values(build(a.nrows(), count, lambda i, j: a[i, j]))[-1], a):
            raise Unspecified("columns that are dependent, or nearly so")
    return 0


def first_zero_block(a: Matrix) -> int:
    """Symmetric pivots may move a line of zeros, unless they stay on the diagonal."""
    found, rows = first_zero_pivot(a), np.abs(np.array(a.tolist(), complex))
    if found and (2 * rows.diagonal() < rows.sum(0)).any():
        raise Unspecified("the pivots decide where the zero comes")
    return found


def perhaps_broken(breaks: Callable[[Array, int], None]) -> Arguments:
    """Dominant Hermitian matrices, most of which `breaks` spoils at one line."""

    def draw(d: Drawing) -> Drawn:
        side, rng = d.integer(1, 5), d.rng()
        shape = (*drawn.draw_batch(d, side), side, side)
        values = drawn.draw_matrices(d, shape, drawn.hermitian, is_scaled=False).values
        with np.errstate(all="ignore"):
            values = values + np.eye(side) * (1 + 2 * abs(values).sum(-1, keepdims=True))
            for at in np.ndindex(shape[:-2]):
                if rng.random() < 0.7:
                    breaks(values[at], int(rng.integers(side)))
        return [d.holding(values)], {}

    return drawing(draw)


def negate_diagonal(a: Array, line: int) -> None:
    a[line, line] *= -1


def clear_line(a: Array, line: int) -> None:
    a[line] = a[:, line] = 0


def info(name: str, step: Callable[[Matrix], int], *calls: str, **details: Any) -> Op:
    return of_matrices(
        name,
        step,
        *calls,
        shape=one_number,
        scale=lambda a: Scale(arb(0), arb(0)),
        result_dtype=ResultDtype.WHOLE,
        is_scalable=False,
        **details,
    )


OPS = [
    info(
        "cholesky_info",
        first_indefinite_minor,
        "torch.linalg.cholesky_ex(a, upper=upper, check_errors=False)[1]",
        arguments=perhaps_broken(negate_diagonal),
        choices={"upper": (True,)},
        requires=is_hermitian,
    ),
    info(
        "lu_info",
        first_zero_pivot,
        "torch.linalg.lu_factor_ex(a, check_errors=False)[2]",
        "torch.linalg.inv_ex(a, check_errors=False)[1]",
        "torch.linalg.solve_ex(a, a, check_errors=False)[1]",
        "torch.lu(a, get_infos=True)[2]",
        arguments=perhaps_broken(clear_line),
    ),
    info(
        "ldl_info",
        first_zero_block,
        "torch.linalg.ldl_factor_ex(a, hermitian=True, check_errors=False)[2]",
        arguments=perhaps_broken(clear_line),
        requires=is_hermitian,
    ),
]
