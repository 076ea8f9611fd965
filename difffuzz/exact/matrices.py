"""Linear algebra on balls. Every matrix is complex, whether or not its entries are."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, ctx

from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.model.dtypes import Array

Matrix = Any  # python-flint's `acb_mat`
_MAX_REMEMBERED = 512
_SPARE_BITS = 24  # that the QR algorithm may lose


def on_matrices(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function of arrays of inputs. It keeps its results, as each has many elements."""
    remembered: dict[Any, Any] = {}

    @wraps(function)
    def lifted(*arrays: Array, **options: Any) -> Any:
        contents = ((x.shape, *(y.identity for y in x.flat)) for x in arrays)
        key = ctx.prec, *options.items(), *contents
        if key not in remembered:
            if len(remembered) == _MAX_REMEMBERED:
                remembered.clear()
            remembered[key] = function(*map(matrix, arrays), **options)
        return remembered[key]

    return lifted


def matrix(numbers: Array) -> Matrix:
    """A vector becomes a column."""
    rows, columns = numbers.shape if numbers.ndim == 2 else (numbers.size, 1)
    return acb_mat(rows, columns, [x.value for x in numbers.flat])


def entry(result: Any, at: tuple[int, ...], inputs: Iterable[Array]) -> Number:
    """One element of a matrix, of a list or of a lone ball. It is real if the inputs are."""
    if isinstance(result, acb_mat):
        result = result[at if len(at) == 2 else (*at, 0)]
    elif isinstance(result, list):
        result = result[at[0]]
    is_real = isinstance(result, acb) and not any(x.size and x.flat[0].is_complex for x in inputs)
    return Number.of(result.real if is_real else result)


def build(rows: int, columns: int, element: Callable[[int, int], Any]) -> Matrix:
    return acb_mat(rows, columns, [element(*at) for at in np.ndindex(rows, columns)])


def identity(rows: int, columns: int | None = None) -> Matrix:
    return build(rows, rows if columns is None else columns, lambda i, j: int(i == j))


def adjoint(a: Matrix) -> Matrix:
    return a.transpose().conjugate()


def hermitian(a: Matrix) -> Matrix:
    return (a + adjoint(a)) / 2


def triangle(a: Matrix, *, upper: bool, unit: bool = False) -> Matrix:
    def element(i: int, j: int) -> Any:
        return 1 if unit and i == j else a[i, j] if (i <= j if upper else i >= j) else 0

    return build(a.nrows(), a.ncols(), element)


def leading_columns(a: Matrix) -> Matrix:
    return build(a.nrows(), min(a.nrows(), a.ncols()), lambda i, j: a[i, j])


def frobenius(a: Matrix) -> Ball:
    return sum((abs(x).upper() ** 2 for x in a.entries()), arb(0)).sqrt()


def solve(a: Matrix, b: Matrix) -> Matrix:
    try:
        return a.solve(b)
    except ZeroDivisionError:
        raise Unspecified("a singular matrix") from None


def inverse(a: Matrix) -> Matrix:
    return solve(a, identity(a.nrows()))


def cholesky(a: Matrix) -> Matrix:
    side = a.nrows()
    lower = acb_mat(side, side)
    for j in range(side):
        for i in range(j, side):
            rest = a[i, j] - sum(lower[i, k] * lower[j, k].conjugate() for k in range(j))
            if i == j and not rest.real > 0:
                raise Unspecified("a matrix that is not positive definite")
            lower[i, j] = rest.real.sqrt() if i == j else rest / lower[j, j]
    return lower


def rough_eigenvalues(a: Matrix) -> list[Ball]:
    """By the QR algorithm, which takes repeated ones but proves no bound."""
    return list(a.eig(algorithm="approx")) if a.nrows() else []


def eigenvalues(a: Matrix) -> list[Ball]:
    """Of a Hermitian matrix, ascending. By Weyl's inequality their error is the backward error.

    One that the precision cannot tell from zero is zero.
    """
    error = arb(0, (frobenius(a) * arb((1, _SPARE_BITS - ctx.prec))).upper())
    balls = [x + error for x in sorted(x.real.mid() for x in rough_eigenvalues(a))]
    return [arb(0) if x.contains(0) else x for x in balls]


def singular_values(a: Matrix) -> list[Ball]:
    """Descending."""
    with ctx.workprec(2 * ctx.prec):
        gram = adjoint(a) * a if a.nrows() >= a.ncols() else a * adjoint(a)
        return [x.sqrt() for x in reversed(eigenvalues(gram))]


def pseudo_inverse(a: Matrix) -> Matrix:
    """As the limit of Tikhonov's regularisation. Singular values are zero or far from it."""
    if (size := frobenius(a)).is_zero():
        return adjoint(a)
    shift = (size * size).mid() * arb((1, -ctx.prec - _SPARE_BITS))
    error = arb(0, (arb((1, -ctx.prec)) / size).upper())
    with ctx.workprec(3 * ctx.prec):
        result = solve(adjoint(a) * a + identity(a.ncols()) * shift, adjoint(a))
    return build(a.ncols(), a.nrows(), lambda i, j: result[i, j] + acb(error, error))
