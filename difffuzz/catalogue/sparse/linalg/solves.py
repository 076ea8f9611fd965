"""Direct solvers, inverses and LU factors."""

from typing import Any

import numpy as np

from difffuzz.catalogue.sparse.declare import JAX, is_sparse
from difffuzz.catalogue.sparse.linalg.declare import (
    LINALG,
    applied,
    dominant,
    draw_side,
    entries,
    is_regular,
    linalg,
    of_sparse_matrices,
    scattered,
    square,
    stored,
)
from difffuzz.catalogue.sparse.methods import FORMATS, call
from difffuzz.generate.arguments import Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array
from difffuzz.model.sparse import Sparse

ORDERINGS = {"permc_spec": ("COLAMD", "NATURAL", "MMD_ATA", "MMD_AT_PLUS_A")}
PIVOTING = {**ORDERINGS, "threshold": (1.0, 0.25), "tuned": (True,)}
SOLVED_AS_THEY_ARE = (*FORMATS, "csr", "csr", "csc", "csc")
TUNING = (
    "permc_spec=permc_spec, diag_pivot_thresh=threshold, relax=2 if tuned else omitted, "
    "panel_size=3 if tuned else omitted, options={'Equil': False} if tuned else omitted"
)
COMPLETE = "drop_tol=0, fill_factor=100, drop_rule='basic'"  # nothing is dropped


def regular(d: Drawing, side: int) -> Sparse:
    """Half have their rows shuffled, and so need pivots."""
    a = dominant(d, scattered(d, side, side))
    return stored(d, d.rng().permutation(a) if d.flip() else a, SOLVED_AS_THEY_ARE)


def right_side(d: Drawing, side: int) -> Array:
    return entries(d, side, *d.pick((), (), (2,), (3,), (1,), (side,)))


@drawing
def system(d: Drawing) -> Drawn:
    b = right_side(d, side := draw_side(d))
    return [regular(d, side), stored(d, b) if b.ndim == 2 and d.flip() else d.holding(b)], {}


@drawing
def dense_system(d: Drawing) -> Drawn:
    side = draw_side(d)
    return [regular(d, side), d.holding(right_side(d, side))], {}


@drawing
def triangular_system(d: Drawing) -> Drawn:
    side, options = draw_side(d), d.some(lower=d.pick(False, False, True), unit=True)
    a = scattered(d, side, side) / side**0.5
    a = dominant(d, np.tril(a) if options.get("lower", True) else np.triu(a))
    if "unit" in options and d.flip():
        np.fill_diagonal(a, 0)
    return [stored(d, a, SOLVED_AS_THEY_ARE), d.holding(right_side(d, side))], options


def solution(a: Array, b: Array, *, trans: str = "N") -> Any:
    matrix = {"N": a, "T": a.T, "H": a.conj().T}[trans]
    return np.linalg.solve(matrix, b) if is_regular(a) else None


def triangular_solution(a: Array, b: Array, *, lower: bool = True, unit: bool = False) -> Any:
    if (np.triu(a, 1) if lower else np.tril(a, -1)).any():
        return None
    return solution(np.where(np.eye(len(a), dtype=bool) & unit, 1, a), b)


def has_one_dtype(case: Case) -> bool:
    return is_sparse(0)(case) and len({x.dtype for x in case.operands}) == 1


def has_dense_right_side(case: Case) -> bool:
    return has_one_dtype(case) and not is_sparse(1)(case)


def is_no_column(case: Case) -> bool:
    """`spsolve` documents that it takes one for a vector."""
    return case.operands[1].shape[1:] != (1,)


def is_csr_and_vector(case: Case) -> bool:
    is_canonical = is_sparse(0, "csr")(case) and case.sparse_operands[0].is_canonical
    return is_canonical and has_dense_right_side(case) and len(case.operands[1].shape) == 1


def of_factors(name: str, given: str) -> Any:
    """The matrix again, from its triangles and its two permutations."""
    product = "(scipy.sparse.tril(lu.L) @ scipy.sparse.triu(lu.U)).toarray()"
    return linalg(name, f"lu = {{}}({given}); {product}[lu.perm_r][:, lu.perm_c]")


ONE_REGULAR = drawing(lambda d: ([regular(d, draw_side(d))], {}))

OPS = [
    of_sparse_matrices(
        "solve",
        system,
        applied,
        lambda a, b: solution(a, b),
        linalg("spsolve", "{}(a, b, permc_spec=permc_spec, use_umfpack=False)", takes=is_no_column),
        linalg("factorized", "{}(a)(b)", takes=has_dense_right_side),
        call(
            f"{JAX}.linalg.spsolve",
            f"{JAX}.linalg.spsolve(a.data, a.indices, a.indptr, b)",
            "permc_spec",
            takes=is_csr_and_vector,
        ),
        requires=has_one_dtype,
        choices=ORDERINGS,
    ),
    of_sparse_matrices(
        "lu_solve",
        dense_system,
        applied,
        solution,
        linalg("splu", f"{{}}(a, {TUNING}).solve(b, trans=trans)"),
        linalg("spilu", f"{{}}(a, {COMPLETE}, {TUNING}).solve(b, trans=trans)"),
        linalg("SuperLU.solve", f"{LINALG}.splu(a, {TUNING}).solve(b, trans=trans)"),
        requires=has_dense_right_side,
        choices={"trans": ("N", "T", "H"), **PIVOTING},
    ),
    of_sparse_matrices(
        "lu",
        ONE_REGULAR,
        square,
        lambda a: a if is_regular(a) else None,
        of_factors("splu", f"a, {TUNING}"),
        of_factors("spilu", f"a, {COMPLETE}, {TUNING}"),
        choices=PIVOTING,
    ),
    of_sparse_matrices(
        "inv", ONE_REGULAR, square, lambda a: solution(a, np.eye(len(a))), linalg("inv", "{}(a)")
    ),
    of_sparse_matrices(
        "solve_triangular",
        triangular_system,
        applied,
        triangular_solution,
        linalg(
            "spsolve_triangular",
            "{}(a.copy() if overwrite else a, b.copy() if overwrite else b, lower=lower, "
            "overwrite_A=overwrite, overwrite_b=overwrite, unit_diagonal=unit)",
        ),
        requires=has_dense_right_side,
        choices={"lower": (True, False), "unit": (True,), "overwrite": (True,)},
    ),
]
