"""What densities are made of, on exact numbers. Each step counts toward the running error bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from difffuzz.exact import functions, steps
from difffuzz.exact.number import Ball, Number, Undecided
from difffuzz.exact.terms import each, exp, log, logsumexp, sqrt, total
from difffuzz.model.dtypes import Array

_ZERO = np.array(Number.of(0))


def as_one_step(on_ball: Callable[[Ball], Ball], floor: int = 0) -> Callable[[Any], Any]:
    """Near a root, a library's error is still that of a result as large as `floor`."""

    def applied(x: Any) -> Number:
        if not (x := Number.of(x)).is_finite:
            raise Undecided("a step of it is not finite")
        ball = on_ball(x.value)
        if rounding := steps.in_force():
            ball = rounding.function(ball) + rounding.function(arb(floor)) - floor
        return Number(ball)

    return lambda x: each(applied, x) if isinstance(x, np.ndarray) else applied(x)


lgamma = as_one_step(lambda x: x.lgamma(), floor=1)
digamma = as_one_step(lambda x: x.digamma(), floor=1)
normal_cdf = as_one_step(functions.normal_cdf)


def log_pi() -> Any:
    return log(Number(arb.pi()))


def log_two_pi() -> Any:
    return log(Number(2 * arb.pi()))


def multigammaln(x: Number, k: int) -> Any:
    return total(lgamma(x - np.arange(k) / 2)) + log_pi() * (k * (k - 1) / 4)


def multidigamma(x: Number, k: int) -> Any:
    return total(digamma(x - np.arange(k) / 2))


def times(weights: Array, logs: Array) -> Array:
    """A weight of zero makes a term zero, though its logarithm is infinite."""
    return np.asarray(each(lambda x, y: x if x.is_zero else x * y, weights, logs))


def normalised(weights: Array) -> Array:
    return np.asarray(weights / total(weights))


def log_softmax(logits: Array) -> Array:
    return np.asarray(logits - logsumexp(logits))


def softmax(logits: Array) -> Array:
    return np.asarray(exp(log_softmax(logits)))


def diagonal_matrix(diagonal: Any) -> Array:
    return np.where(np.eye(len(diagonal), dtype=bool), np.array(diagonal), _ZERO)


def identity(k: int) -> Array:
    return diagonal_matrix([Number.of(1)] * k)


def lower(matrix: Array) -> Array:
    return np.where(np.tri(len(matrix), dtype=bool), matrix, _ZERO)


def cholesky(matrix: Array) -> Array:
    factor = lower(matrix)
    for i, j in zip(*np.tril_indices(len(matrix)), strict=True):
        rest = matrix[i, j] - factor[i, :j] @ factor[j, :j] if j else matrix[i, j]
        factor[i, j] = sqrt(rest) if i == j else rest / factor[j, j]
    return factor


def whitened(factor: Array, right: Array) -> Array:
    """The solution of `factor @ x = right`, for a lower triangular factor."""
    solution = right.copy()
    for i in range(len(factor)):
        rest = right[i] - factor[i, :i] @ solution[:i] if i else right[i]
        solution[i] = rest / factor[i, i]
    return solution


def inverse(factor: Array) -> Array:
    """Of the matrix that has this Cholesky factor."""
    half = whitened(factor, identity(len(factor)))
    return np.asarray(half.T @ half)


def log_det(factor: Array) -> Any:
    """Of the matrix that has this Cholesky factor."""
    return 2 * total(log(factor.diagonal()))


def sum_of_squares(numbers: Array) -> Any:
    return total(numbers * numbers)


def factor_of(matrix: Array, given: str) -> Array:
    """The Cholesky factor of a covariance, which may be given in several ways."""
    match given:
        case "precision":
            return cholesky(inverse(cholesky(matrix)))
        case "scale_tril":
            return lower(matrix)
        case "diagonal" | "from_diagonal":
            return diagonal_matrix(each(sqrt, matrix.diagonal()))
        case "number":
            return diagonal_matrix([sqrt(matrix[0, 0])] * len(matrix))
        case "default":
            return identity(len(matrix))
    return cholesky(matrix)
