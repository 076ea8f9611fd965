"""Matrix products with a sparse operand."""

from typing import Any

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
from difffuzz.exact.terms import dot
from difffuzz.generate import arguments
from difffuzz.model.case import Case
from difffuzz.model.dtypes import NUMBERS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import Api


def addmm(addend: Any, row: Array, column: Array, *, alpha: int = 1, beta: int = 1) -> Any:
    # torch.addmm: with beta=0 the addend is ignored, NaN and inf in it too.
    product = dot(row, column) * alpha
    return product + addend * beta if beta else product


def sampled_addmm(addend: Any, row: Array, column: Array, *, alpha: int = 1, beta: int = 1) -> Any:
    return dot(row, column) * alpha + addend * beta if addend.stored else 0


def ends_sparse_dense(case: Case) -> bool:
    """Every operand is a sparse matrix, bar the last, which is a dense one."""
    return are_matrices(case) and case.sparse_operands == list(case.operands[:-1])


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
        ],
    ),
    sparse_op(
        "addmm",
        arguments.sparse_product_and_addend,
        gathers.addend_row_and_column,
        addmm,
        [
            Api("torch.addmm", options=FACTORS, promotes=False),
            Api("torch.sparse.addmm", options=FACTORS, promotes=False),
            Api("torch.sspaddmm", options=FACTORS, takes=ends_sparse_dense, promotes=False),
        ],
        dtypes=NUMBERS,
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
