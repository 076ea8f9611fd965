"""Inverses and solutions. A result may be off by its condition number times a few eps."""

from collections.abc import Callable
from dataclasses import replace
from math import isqrt, prod
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.linalg.declare import (
    HERMITIAN,
    is_hermitian,
    least_singular_value,
    of_matrices,
    rectangles,
    size_of,
    square,
    squares,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius, inverse, singular_values, solve
from difffuzz.exact.number import Ball, Unspecified
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.gathers import Gathered, need
from difffuzz.ops.op import Op, Scale

# The libraries' default cut-offs differ, and lie where rounding decides. So each is given this.
CUT_OFF = 1e-4
CUT_OFF_MARGIN = 30
UPPER = {"upper": (False, True)}
TRIANGULAR = {"a": "ns.triu(a) if upper else ns.tril(a)"}


def systems(then: Callable[[Array], Array] = np.asarray, *, is_square: bool = True) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        rows = drawn.draw_side(d)
        columns = rows if is_square or d.flip() else drawn.draw_side(d)
        batch = drawn.draw_batch(d, rows)
        sides = (rows,) if not batch and d.sometimes() else (*batch, rows, d.pick(1, 2, rows))
        right = drawn.draw_matrices(d, sides if sides[1:] else (rows, 1)).values.reshape(sides)
        return [drawn.draw_matrices(d, (*batch, rows, columns), then), d.holding(right)], {}

    return drawing(draw)


def with_triangle(arguments: Arguments) -> Arguments:
    """A triangular first operand, with a diagonal that is positive."""

    def draw(*context: Any) -> Drawn:
        (a, *others), _ = arguments(*context)
        upper = Drawing(*context).flip()
        values = np.triu(a.values, 1) if upper else np.tril(a.values, -1)
        places = np.arange(a.shape[-1])
        with np.errstate(all="ignore"):
            values[..., places, places] = np.abs(a.values).max(-1, initial=0)
        return [a.with_values(values), *others], {"upper": upper}

    return draw


def is_triangular(case: Case) -> bool:
    values = case.operands[0].values
    beyond = np.tril(values, -1) if case.options["upper"] else np.triu(values, 1)
    return not beyond.any() and has_plain_right_side(case)


def has_plain_right_side(case: Case) -> bool:
    """The libraries disagree on whether an array of one axis less is a batch of vectors."""
    ranks = [len(x.shape) for x in case.operands]
    return ranks[-1] == ranks[0] or ranks == [2, 1]


def solution(a: Shape, b: Shape) -> Shape:
    need(len(a) == 2 and a[0] == b[0], "the sides differ")
    return a[1], *b[1:]


def square_solution(a: Shape, b: Shape) -> Shape:
    return solution(square(a), b)


def conditioned(a: Matrix, b: Matrix | None, least: Ball) -> Scale:
    """The condition number, times the most that a solution for this right side can be."""
    right = arb(1) if b is None else frobenius(b)
    return Scale(size_of(a) / least * right / least, least if b is None else least.min(right))


def of_solution(a: Matrix, b: Matrix | None = None, *, eps: float) -> Scale:
    return conditioned(a, b, least_singular_value(a, eps))


def from_factor(a: Matrix, upper: bool) -> Matrix:
    factor = matrices.triangle(a, upper=upper)
    return adjoint(factor) * factor if upper else factor * adjoint(factor)


def of_factored(a: Matrix, b: Matrix | None = None, *, upper: bool, eps: float) -> Scale:
    size, _ = of_solution(from_factor(a, upper), b, eps=eps)
    return Scale(size, of_solution(a, b, eps=eps).length)


def solve_triangular(a: Matrix, b: Matrix, *, upper: bool, unit: bool = False) -> Matrix:
    return solve(matrices.triangle(a, upper=upper, unit=unit), b)


def of_triangular(a: Matrix, b: Matrix, *, upper: bool, eps: float, unit: bool = False) -> Scale:
    return of_solution(matrices.triangle(a, upper=upper, unit=unit), b, eps=eps)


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


def as_a_matrix(op: Op, sides: Callable[..., tuple[Shape, list[Shape]]]) -> Any:
    """The op's gather for tensors. `sides` gives the result's shape and the matrices'."""

    def gather(*operands: Array) -> Gathered:
        shape, flat = sides(*(x.shape for x in operands))
        inner = op.gather(*map(np.reshape, operands, flat))
        pieces = [x.reshape(*shape, *x.shape[len(inner.shape) :]) for x in inner.pieces]
        places = np.argwhere(np.ones(inner.shape)).reshape(*shape, len(inner.shape))
        return Gathered(shape, pieces, lambda at: (tuple(places[at].tolist()),))

    return gather


def tensor_inverse_sides(a: Shape) -> tuple[Shape, list[Shape]]:
    need(len(a) > 2 and prod(a[:2]) == prod(a[2:]) > 0, "the tensor is not square")
    return a[2:] + a[:2], [(isqrt(prod(a)),) * 2]


def tensor_solution_sides(a: Shape, b: Shape) -> tuple[Shape, list[Shape]]:
    rest = a[len(b) :]
    need(b and rest and a[: len(b)] == b and prod(b) == prod(rest) > 0, "the tensor is not square")
    return rest, [(prod(b),) * 2, (prod(b),)]


def tensors(*, with_right_side: bool) -> Arguments:
    def draw(d: Drawing) -> Drawn:
        left, right = d.pick(((2, 2), (4,)), ((1, 3), (3,)), ((2, 1), (1, 2)), ((2, 3), (3, 2)))
        a, b = (drawn.draw_matrices(d, (prod(left), n)).values for n in (prod(right), 1))
        operands = [d.holding(a.reshape(left + right)), d.holding(b.reshape(left))]
        return operands[: 1 + with_right_side], {}

    return drawing(draw)


def on_tensors(name: str, op: Op, sides: Any, arguments: Arguments) -> Op:
    spellings = [f"torch.linalg.{name}", f"xp.linalg.{name}"]
    gather = as_a_matrix(op, sides)
    return replace(
        op,
        name=name,
        arguments=arguments,
        gather=gather,
        spellings=spellings,
        requires=lambda case: True,
    )


SOLVING: dict[str, Any] = {
    "arguments": systems(),
    "shape": square_solution,
    "scale": of_solution,
    "requires": has_plain_right_side,
}
FACTORED: dict[str, Any] = {"choices": UPPER, "requires": is_triangular, "projections": TRIANGULAR}

INVERSE = of_matrices(
    "inv",
    inverse,
    "torch.linalg.inv",
    "xp.linalg.inv",
    "sp.linalg.inv",
    arguments=squares(),
    shape=square,
    scale=of_solution,
)
SOLVE = of_matrices(
    "solve", solve, "torch.linalg.solve", "xp.linalg.solve", "sp.linalg.solve", **SOLVING
)

OPS = [
    INVERSE,
    SOLVE,
    on_tensors("tensorinv", INVERSE, tensor_inverse_sides, tensors(with_right_side=False)),
    on_tensors("tensorsolve", SOLVE, tensor_solution_sides, tensors(with_right_side=True)),
    of_matrices(
        "lu_solve",
        solve,
        "torch.linalg.lu_solve(*torch.linalg.lu_factor(a), b)",
        "sp.linalg.lu_solve(sp.linalg.lu_factor(a), b)",
        **SOLVING,
    ),
    of_matrices(
        "ldl_solve",
        lambda a, b: solve(matrices.hermitian(a), b),
        "torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a, hermitian=True), b, hermitian=True)",
        projections=HERMITIAN,
        arguments=systems(drawn.hermitian),
        shape=square_solution,
        scale=of_solution,
        requires=lambda case: is_hermitian(case) and has_plain_right_side(case),
    ),
    of_matrices(
        "solve_triangular",
        solve_triangular,
        "torch.linalg.solve_triangular(a, b, upper=upper, unitriangular=unit)",
        "sp.linalg.solve_triangular(a, b, lower=not upper, unit_diagonal=unit)",
        # The other triangle holds numbers too, which must not be read.
        arguments=systems(),
        shape=square_solution,
        scale=of_triangular,
        requires=has_plain_right_side,
        choices={**UPPER, "unit": (True,)},
    ),
    of_matrices(
        "cholesky_solve",
        lambda a, b, *, upper: solve(from_factor(a, upper), b),
        "torch.cholesky_solve(b, a, upper=upper)",
        "sp.linalg.cho_solve((a, not upper), b)",
        arguments=with_triangle(systems()),
        shape=square_solution,
        scale=of_factored,
        **FACTORED,
    ),
    of_matrices(
        "cholesky_inverse",
        lambda a, *, upper: inverse(from_factor(a, upper)),
        "torch.cholesky_inverse(a, upper=upper)",
        arguments=with_triangle(squares()),
        shape=square,
        scale=of_factored,
        **FACTORED,
    ),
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
        f"xp.linalg.lstsq(a, b, {CUT_OFF})[0]",
        f"scipy.linalg.lstsq(a, b, {CUT_OFF}, lapack_driver=driver)[0]",
        arguments=systems(is_square=False),
        shape=solution,
        scale=of_least_squares,
        requires=has_plain_right_side,
        choices={"driver": ("gelsd", "gelss")},
    ),
]
