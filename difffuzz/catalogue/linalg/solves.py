"""Inverses and solutions. A result may be off by its condition number times a few eps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb

from difffuzz.catalogue.linalg.declare import (
    HERMITIAN,
    is_hermitian,
    least_singular_value,
    mostly_regular,
    of_matrices,
    size_of,
    square,
    squares,
)
from difffuzz.exact import matrices
from difffuzz.exact.matrices import Matrix, adjoint, frobenius, inverse, solve
from difffuzz.exact.number import Ball
from difffuzz.generate import matrices as drawn
from difffuzz.generate.arguments import Arguments, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api, spelled
from difffuzz.ops.gathers import need
from difffuzz.ops.op import Scale

UPPER = {"upper": (False, True)}
TRIANGULAR = {"a": "ns.triu(a) if upper else ns.tril(a)"}


def systems(
    then: Callable[[Array], Array] = np.asarray, *flags: str, is_square: bool = True
) -> Arguments:
    """`flags` are options that are true now and then, or false if the name is "left"."""

    def draw(d: Drawing) -> Drawn:
        rows = drawn.draw_side(d)
        columns = rows if is_square or d.flip() else drawn.draw_side(d)
        batch = drawn.draw_batch(d, rows)
        options = {name: name != "left" for name in flags if d.pick(False, False, True)}
        own, other = (d.broadcastable(batch) if d.flip() else batch for _ in range(2))
        sides = (*other, *(rows, d.pick(1, 2, rows))[:: -1 if "left" in options else 1])
        sides = (rows,) if "left" not in options and d.sometimes() else sides
        right = drawn.draw_matrices(d, sides if sides[1:] else (rows, 1)).values.reshape(sides)
        a = drawn.draw_matrices(
            d, (*own, rows, columns), mostly_regular(d, then) if is_square else then
        )
        return [a, d.holding(right)], options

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
    return not beyond.any() and has_clear_right_side(case)


def has_clear_right_side(case: Case) -> bool:
    """The libraries disagree on whether an array of one axis less is a batch of vectors."""
    ranks = [len(x.shape) for x in case.operands]
    return ranks[-1] == 1 or ranks[-1] != ranks[0] - 1


def has_plain_right_side(case: Case) -> bool:
    ranks = [len(x.shape) for x in case.operands]
    return ranks[-1] == ranks[0] or ranks == [2, 1]


def is_no_vector(case: Case) -> bool:
    return len(case.operands[1].shape) > 1


def has_one_batch(case: Case) -> bool:
    a, b = case.operands
    return is_no_vector(case) and a.shape[:-2] == b.shape[:-2]


def unbroadcast(text: str) -> list[Api]:
    """A function that promises no batches of different ranks."""
    return spelled(text, takes=has_plain_right_side)


def is_symmetric(case: Case) -> bool:
    values = case.operands[0].values
    return bool(((values == values.mT) | ~np.isfinite(values)).all())


def solution(a: Shape, b: Shape) -> Shape:
    need(len(a) == 2 and a[0] == b[0], "the sides differ")
    return a[1], *b[1:]


def square_solution(a: Shape, b: Shape) -> Shape:
    return solution(square(a), b)


def sided_solution(a: Shape, b: Shape, *, left: bool = True) -> Shape:
    need(left or len(b) == 2, "a vector has no side")
    return square_solution(a, b) if left else square_solution(a, b[::-1])[::-1]


def solve_sided(a: Matrix, b: Matrix, *, left: bool = True) -> Matrix:
    return solve(a, b) if left else solve(a.transpose(), b.transpose()).transpose()


def lu_solve(a: Matrix, b: Matrix, *, left: bool = True, adjoint: bool = False) -> Matrix:
    return solve_sided(matrices.adjoint(a) if adjoint else a, b, left=left)


def band(a: Matrix) -> Matrix:
    return matrices.build(a.nrows(), a.ncols(), lambda i, j: a[i, j] if abs(i - j) < 2 else 0)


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


def solve_triangular(
    a: Matrix,
    b: Matrix,
    *,
    upper: bool,
    unit: bool = False,
    left: bool = True,
    transpose: bool = False,
    conjugate: bool = False,
) -> Matrix:
    a = matrices.triangle(a.conjugate() if conjugate else a, upper=upper, unit=unit)
    return solve_sided(a.transpose() if transpose else a, b, left=left)


def of_triangular(a: Matrix, b: Matrix, *, upper: bool, eps: float, unit: bool = False) -> Scale:
    return of_solution(matrices.triangle(a, upper=upper, unit=unit), b, eps=eps)


SOLVING: dict[str, Any] = {
    "shape": sided_solution,
    "scale": of_solution,
    "requires": has_clear_right_side,
}
BY_LDL = "torch.linalg.ldl_solve(*torch.linalg.ldl_factor_ex(a)[:2], b)"
LOWER_BAND, UPPER_BAND = "ns.roll(ns.tril(a, -1), 1, -1)", "ns.roll(ns.triu(a, 1), -1, -1)"
BANDS = ", ".join(f"ns.linalg.diagonal({x})" for x in (LOWER_BAND, "a", UPPER_BAND))
FACTORED: dict[str, Any] = {"choices": UPPER, "requires": is_triangular, "projections": TRIANGULAR}

OPS = [
    of_matrices(
        "inv",
        inverse,
        "torch.linalg.inv",
        "xp.linalg.inv",
        "sp.linalg.inv",
        "torch.linalg.inv_ex(a)[0]",
        arguments=squares(to_invert=True),
        shape=square,
        scale=of_solution,
    ),
    of_matrices(
        "solve",
        solve_sided,
        "torch.linalg.solve(a, b, left=left)",
        "xp.linalg.solve",
        unbroadcast("sp.linalg.solve"),
        "torch.linalg.solve_ex(a, b, left=left)[0]",
        arguments=systems(np.asarray, "left"),
        **SOLVING,
    ),
    of_matrices(
        "lu_solve",
        lu_solve,
        "torch.linalg.lu_solve(*torch.linalg.lu_factor(a), b, left=left, adjoint=adjoint)",
        unbroadcast("sp.linalg.lu_solve(sp.linalg.lu_factor(a), b)"),
        spelled("torch.lu_solve(b, *torch.linalg.lu_factor(a))", takes=is_no_vector),
        arguments=systems(np.asarray, "left", "adjoint"),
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
        requires=lambda case: is_hermitian(case) and has_clear_right_side(case),
    ),
    of_matrices(
        "ldl_solve_symmetric",
        solve,
        spelled(BY_LDL, takes=is_no_vector),
        spelled(BY_LDL, path="torch.linalg.ldl_factor_ex", takes=has_one_batch),
        arguments=systems(lambda a: a + a.mT),
        shape=square_solution,
        scale=of_solution,
        requires=lambda case: is_symmetric(case) and has_clear_right_side(case),
        differentiable=False,
    ),
    of_matrices(
        "solve_triangular",
        solve_triangular,
        "torch.linalg.solve_triangular(a, b, upper=upper, left=left, unitriangular=unit)",
        unbroadcast("sp.linalg.solve_triangular(a, b, lower=not upper, unit_diagonal=unit)"),
        spelled(
            "torch.triangular_solve(b, a, upper=upper, transpose=transpose, unitriangular=unit)[0]",
            takes=is_no_vector,
        ),
        spelled(
            "jax.lax.linalg.triangular_solve(a, b, left_side=left is True, lower=not upper, "
            "transpose_a=transpose, conjugate_a=conjugate, unit_diagonal=unit)",
            takes=has_one_batch,
        ),
        # The other triangle holds numbers too, which must not be read.
        arguments=systems(np.asarray, "left", "transpose", "conjugate"),
        **SOLVING | {"scale": of_triangular},
        choices={**UPPER, "unit": (True,)},
    ),
    of_matrices(
        "tridiagonal_solve",
        lambda a, b: solve(band(a), b),
        f"jax.lax.linalg.tridiagonal_solve({BANDS}, b, perturb_singular=perturb)",
        arguments=systems(),
        shape=square_solution,
        scale=lambda a, b, *, eps: of_solution(band(a), b, eps=eps),
        requires=has_one_batch,
        choices={"perturb": (True,)},
    ),
    of_matrices(
        "cholesky_solve",
        lambda a, b, *, upper: solve(from_factor(a, upper), b),
        "torch.cholesky_solve(b, a, upper=upper)",
        unbroadcast("sp.linalg.cho_solve((a, not upper), b)"),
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
]
