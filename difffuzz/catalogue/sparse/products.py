"""Matrix products with a sparse operand."""

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from difffuzz.catalogue.sparse.declare import (
    FACTORS,
    SCIPY,
    are_matrices,
    has_sparse,
    is_sparse,
    operator,
    sparse_op,
    sparsified,
)
from difffuzz.exact.terms import dot, maximum, minimum
from difffuzz.generate import arguments
from difffuzz.generate.arguments import MAX_SPARSE, Drawn
from difffuzz.generate.drawing import Drawing, drawing
from difffuzz.generate.scope import Scope
from difffuzz.generate.sparsity import draw_sparse
from difffuzz.generate.values import sometimes
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FULL_FLOATS, HALVES, NUMBERS, Array, is_inexact
from difffuzz.ops import gathers
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy


def addmm(addend: Any, row: Array, column: Array, *, alpha: int = 1, beta: int = 1) -> Any:
    # torch.addmm: with beta=0 the addend is ignored, NaN and inf in it too.
    product = dot(row, column) * alpha
    return product + addend * beta if beta else product


def sampled_addmm(addend: Any, row: Array, column: Array, *, alpha: int = 1, beta: int = 1) -> Any:
    return dot(row, column) * alpha + addend * beta if addend.stored else 0


def reduced(row: Array, column: Array, *, reduce: str) -> Any:
    """Over the stored entries. A row that has none gives zero."""
    terms = [x * y for x, y in zip(row, column, strict=True) if x.stored]
    if not terms:
        return 0
    if reduce in ("amax", "amin"):
        return (maximum if reduce == "amax" else minimum)(*terms)
    return sum(terms) / (len(terms) if reduce == "mean" else 1)


def has_sound_factors(case: Case) -> bool:
    """Integers take no fractions, and BLAS skips a product that is scaled by zero, NaN and all."""
    factors = [value for name, value in case.options.items() if name in FACTORS]
    if not (is_inexact(case.dtype) or all(isinstance(x, int) for x in factors)):
        return False
    are_finite = all(np.isfinite(x.values).all() for x in case.operands[1:])
    return case.options.get("alpha") != 0 or are_finite


def addend_and_factors(draw: st.DrawFn, scope: Scope) -> Drawn:
    if "coo" in scope.layouts and sometimes(draw):  # some functions have no other layout
        scope = replace(scope, layouts=("coo",))
    operands, options = arguments.sparse_product_and_addend(draw, scope)
    return operands, {**options, "alpha": 0} if "alpha" in options and sometimes(draw) else options


@drawing
def rows_and_dense(d: Drawing) -> Drawn:
    rows, inner, columns = d.shape([3], MAX_SPARSE)
    return [draw_sparse(d.draw, (rows, inner), d.dtype, "csr"), d.array((inner, columns))], {}


def ends_sparse_dense(case: Case) -> bool:
    """Every operand is a sparse matrix, bar the last, which is a dense one."""
    return are_matrices(case) and case.sparse_operands == list(case.operands[:-1])


def is_coo_and_dense(case: Case) -> bool:
    """In one dtype that has kernels, with no dense axes, and an addend that is not broadcast."""
    *addends, a, b = case.operands
    if not ends_sparse_dense(case) or {x.dtype for x in case.operands} != {case.dtype} - {*HALVES}:
        return False
    are_plain = all(x.layout == "coo" and not x.dense_shape for x in case.sparse_operands)
    return are_plain and all(x.shape == (a.shape[0], b.shape[1]) for x in addends)


def pattern_is_clear(case: Case) -> bool:
    """The docs of `sampled_addmm` go by the non-zero values, and its code by the stored ones."""
    return bool((case.operands[0].values != 0).all())


OPS = [
    sparse_op(
        "matmul",
        arguments.sparse_product,
        gathers.row_and_column,
        dot,
        [
            Api("torch.matmul", promotes=False),
            Api("torch.mm", takes=are_matrices, promotes=False),
            Api("torch.sparse.mm", takes=are_matrices, promotes=False),
            Api("torch.smm", takes=ends_sparse_dense, promotes=False),
            Api("torch.hspmm", takes=ends_sparse_dense, promotes=False),
            sparsified("jax.numpy.matmul"),
            operator(f"{SCIPY}.__matmul__"),
            *(
                Api(f"torch.{name}", takes=ends_sparse_dense, promotes=False)
                for name in ("dsmm", "spmm")
            ),
            Api("torch.hsmm", takes=is_coo_and_dense),
        ],
    ),
    sparse_op(
        "reduced_product",
        rows_and_dense,
        gathers.row_and_column,
        reduced,
        ["torch.sparse.mm(a, b, reduce)"],
        Accuracy.STEPS,
        FULL_FLOATS,
        requires=lambda case: is_sparse(0, "csr")(case) and ends_sparse_dense(case),
        choices={"reduce": ("sum", "mean", "amax", "amin")},
        finite_only=True,
    ),
    sparse_op(
        "addmm",
        addend_and_factors,
        gathers.addend_row_and_column,
        addmm,
        [
            Api("torch.addmm", options=FACTORS, promotes=False),
            Api("torch.sparse.addmm", options=FACTORS, promotes=False),
            Api("torch.sspaddmm", options=FACTORS, takes=ends_sparse_dense, promotes=False),
            Api("torch.saddmm", options=FACTORS, takes=is_coo_and_dense),
        ],
        dtypes=NUMBERS,
        requires=lambda case: bool(case.sparse_operands) and has_sound_factors(case),
    ),
    sparse_op(
        "sampled_addmm",
        arguments.sampled_product,
        gathers.addend_row_and_column,
        sampled_addmm,
        [
            Api(
                "torch.sparse.sampled_addmm",
                options=FACTORS,
                takes=pattern_is_clear,
                promotes=False,
            )
        ],
        dtypes=NUMBERS,
        requires=lambda case: has_sparse(case) and is_sparse(0)(case),
    ),
]
