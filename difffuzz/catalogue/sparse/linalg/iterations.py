"""Iterative solvers, on systems so well conditioned that each must find the solution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.linalg.declare import (
    IN_SINGLES,
    ITERATIVE,
    MAX_SIDE,
    are_moderate,
    dominant,
    draw_side,
    entries,
    is_hermitian,
    is_regular,
    linalg,
    of_sparse_matrices,
    scattered,
    square,
    stored,
)
from difffuzz.catalogue.sparse.linalg.solves import has_dense_right_side
from difffuzz.catalogue.sparse.methods import call
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, Shape
from difffuzz.ops.api import Api
from difffuzz.ops.gathers import need

GUESS = "x0=b * 0.5 if guess else omitted"
JACOBI = (
    "scipy.sparse.linalg.aslinearoperator(scipy.sparse.diags_array(a.diagonal() ** {})) "
    "if jacobi else omitted"
)


@drawing
def system(d: Drawing) -> Drawn:
    side, is_symmetric = draw_side(d), d.flip()
    a = scattered(d, side, side)
    a = dominant(d, a + a.conj().T if is_symmetric else a, is_positive=True)
    options = {"shift": d.pick(-1, -3)} if is_symmetric and d.sometimes() else {}
    return [stored(d, a), d.holding(entries(d, side))], options


def one_solution(a: Array, b: Array, *, shift: int = 0) -> Shape:
    need(-9 < shift <= 0, "the shift spoils the matrix")
    need(b.shape == square(a)[:1], "the right side is not a vector of that length")
    return b.shape


def solution(a: Array, b: Array, *, shift: int = 0) -> Any:
    """Only of a dominant, positive diagonal."""
    is_dominant = (2 * a.diagonal().real > np.maximum(abs(a).sum(0), abs(a).sum(1))).all()
    is_easy = is_regular(a) and is_dominant and are_moderate(b)
    return np.linalg.solve(a - shift * np.eye(len(a)), b) if is_easy else None


def is_self_adjoint(case: Case) -> bool:
    return is_hermitian(case.operands[0].to_dense())


def is_real_symmetric(case: Case) -> bool:
    return case.dtype == "float64" and is_self_adjoint(case)


def solver(name: str, more: str = "", takes: Callable[[Case], bool] = lambda case: True) -> Api:
    """One that says that it has broken down, or run out of steps, has refused."""
    more += "" if "M1=" in more else f"M={JACOBI.format(-1)}"
    given = f"a, b, {GUESS}, rtol=1e-10, maxiter=500, {more}"
    return linalg(name, f"x, info = {{}}({given}); {{0: x}}[info]{IN_SINGLES}", takes=takes)


def in_jax(name: str, more: str = "", takes: Callable[[Case], bool] = lambda case: True) -> Api:
    path, jacobi = f"jax.scipy.sparse.linalg.{name}", "lambda x: x / a.todense().diagonal()"
    given = f"a, b, {GUESS}, tol=1e-10, maxiter=500, M=({jacobi}) if jacobi else omitted{more}"
    return call(path, f"{path}({given})[0]{IN_SINGLES}", takes=takes)


@drawing
def rectangular_system(d: Drawing) -> Drawn:
    rows, columns = draw_side(d), draw_side(d)
    a = scattered(d, rows, columns) + 4 * np.eye(rows, columns)
    return [stored(d, a), d.holding(entries(d, rows))], {}


def fitted(a: Array, b: Array) -> Shape:
    need(a.ndim == 2 and b.shape == a.shape[:1], "the right side is not a vector of that length")
    need(a.size and max(a.shape) <= MAX_SIDE, "the matrix is not a small one")
    return a.shape[1:]


def least_squares(a: Array, b: Array, *, damp: float = 0.0) -> Any:
    """The shortest of the best."""
    if not (is_regular(a) and are_moderate(b)):
        return None
    columns = a.shape[1]
    return np.linalg.lstsq(np.vstack([a, damp * np.eye(columns)]), np.pad(b, (0, columns)))[0]


def fitter(name: str, limit: str) -> Api:
    given = f"a, b, damp=damp, atol=1e-13, btol=1e-13, conlim=1e10, {limit}=500"
    return linalg(name, f"{{}}({given})[0]{IN_SINGLES}")


OPS = [
    of_sparse_matrices(
        "iterative_solve",
        system,
        one_solution,
        solution,
        *map(solver, ("bicg", "bicgstab", "cgs", "tfqmr")),
        solver("cg", takes=is_self_adjoint),
        solver("minres", "shift=shift, ", is_real_symmetric),
        solver("gmres", "restart=memory, "),
        solver("lgmres", "inner_m=memory, outer_k=memory, "),
        solver("gcrotmk", "m=memory, k=memory, "),
        solver("qmr", f"M1={JACOBI.format(-0.5)}, M2={JACOBI.format(-0.5)}"),
        in_jax("cg", takes=is_self_adjoint),
        in_jax("bicgstab"),
        in_jax("gmres", ", restart=memory"),
        requires=has_dense_right_side,
        choices={"guess": (True,), "jacobi": (True,), "memory": (4, 10)},
        **ITERATIVE,
    ),
    of_sparse_matrices(
        "least_squares",
        rectangular_system,
        fitted,
        least_squares,
        fitter("lsqr", "iter_lim"),
        fitter("lsmr", "maxiter"),
        requires=has_dense_right_side,
        choices={"damp": (0.5, 2.0)},
        **ITERATIVE,
    ),
]
