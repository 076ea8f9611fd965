"""Sparse ops that move, select or convert elements, and compute nothing."""

from collections.abc import Callable, Sequence
from typing import Any

from difffuzz.catalogue.sparse.declare import (
    JAX,
    SCIPY,
    are_matrices,
    is_sparse,
    method,
    sparse_op,
    sparsified,
)
from difffuzz.generate import arguments
from difffuzz.generate.arguments import Arguments
from difffuzz.model.case import Case
from difffuzz.model.sparse import Sparse
from difffuzz.ops import gathers
from difffuzz.ops.api import POSITIONAL, Api, Form
from difffuzz.ops.gathers import Gather
from difffuzz.ops.op import Accuracy, Op, ResultDtype, unchanged


def rearrangement(
    name: str, arguments: Arguments, gather: Gather, apis: Sequence[Api | str], **details: Any
) -> Op:
    return sparse_op(name, arguments, gather, unchanged, apis, Accuracy.EXACT, **details)


def starts_dense(case: Case) -> bool:
    return not isinstance(case.operands[0], Sparse)


def mask_is_distinct(case: Case) -> bool:
    """torch documents that `sparse_mask` repeats a value where the mask repeats an index."""
    mask = case.operands[1]
    return isinstance(mask, Sparse) and not mask.has_duplicates


def along_axis_of_matrices(axis: int) -> Callable[[Case], bool]:
    return lambda case: are_matrices(case) and case.options["axis"] in (axis, axis - 2)


def all_sparse(case: Case) -> bool:
    return len(case.sparse_operands) == len(case.operands)


TWO_AXES = {"axis1": POSITIONAL, "axis2": POSITIONAL}

OPS = [
    rearrangement(
        "transpose",
        arguments.sparse_and_two_axes,
        gathers.swapped,
        [
            Api("torch.transpose", options=TWO_AXES),
            sparsified("jax.numpy.swapaxes", options=TWO_AXES),
            Api("scipy.sparse.swapaxes", options=TWO_AXES),
        ],
    ),
    rearrangement(
        "permute",
        arguments.sparse_and_order,
        gathers.permuted,
        [
            Api("torch.permute", options={"axes": POSITIONAL}),
            method(f"{JAX}.BCOO.transpose", options={"axes": POSITIONAL}),
            method(f"{SCIPY}.transpose", options={"axes": POSITIONAL}),
        ],
    ),
    rearrangement(
        "reshape",
        arguments.sparse_and_shape,
        gathers.reshaped,
        [
            Api("torch.reshape", options={"shape": POSITIONAL}),
            method(f"{JAX}.BCOO.reshape", options={"shape": POSITIONAL}),
            method(f"{SCIPY}.reshape", options={"shape": POSITIONAL}),
        ],
    ),
    rearrangement(
        "index_select",
        arguments.sparse_and_index,
        gathers.selected,
        [
            Api("torch.index_select", options={"axis": POSITIONAL, "index": POSITIONAL}),
            method(f"{JAX}.BCOO.__getitem__", options={"axis": POSITIONAL, "index": POSITIONAL}),
            method(f"{SCIPY}.__getitem__", options={"axis": POSITIONAL, "index": POSITIONAL}),
        ],
    ),
    rearrangement(
        "cat",
        arguments.sparse_row,
        gathers.joined,
        [
            Api("torch.cat", Form.LIST, {"axis": "dim"}),
            sparsified("jax.numpy.concatenate", form=Form.LIST, options={"axis": "axis"}),
            Api("scipy.sparse.vstack", Form.LIST, {"axis": None}, takes=along_axis_of_matrices(0)),
            Api("scipy.sparse.hstack", Form.LIST, {"axis": None}, takes=along_axis_of_matrices(1)),
        ],
        requires=all_sparse,
    ),
    sparse_op(
        "mask",
        arguments.dense_and_mask,
        gathers.same_shape,
        lambda x, mask: x if mask.stored else 0,
        [
            Api("torch.Tensor.sparse_mask", Form.METHOD, takes=mask_is_distinct),
            Api(f"{JAX}.bcoo_extract", Form.REVERSED, takes=starts_dense),
        ],
        Accuracy.EXACT,
        result_dtype=ResultDtype.FIRST,
        requires=is_sparse(1),
    ),
    rearrangement(
        "coalesce",
        arguments.one_sparse,
        gathers.broadcast,
        [
            method("torch.Tensor.coalesce", coalesces=True),
            method(f"{JAX}.BCOO.sum_duplicates", takes=is_sparse(0, "coo"), coalesces=True),
            method(f"{JAX}.BCSR.sum_duplicates", takes=is_sparse(0, "csr"), coalesces=True),
            method(f"{JAX}.BCOO.sort_indices", takes=is_sparse(0, "coo")),
            Api(f"{SCIPY}.sum_duplicates", Form.IN_PLACE, coalesces=True),
            method(f"{SCIPY}.sorted_indices"),
        ],
    ),
    rearrangement(
        "to_dense",
        arguments.one_sparse,
        gathers.broadcast,
        [
            method("torch.Tensor.to_dense", options={"masked_grad": "masked_grad"}),
            f"{JAX}.todense",
            method(f"{SCIPY}.toarray"),
        ],
        choices={"masked_grad": (False,)},
    ),
    rearrangement(
        "convert",
        arguments.sparse_or_dense,
        gathers.broadcast,
        [
            *(
                Api(f"torch.Tensor.to_sparse{to}", Form.METHOD)
                for to in ("", "_csr", "_csc", "_coo")
            ),
            *(Api(f"{JAX}.{to}.fromdense", takes=starts_dense) for to in ("BCOO", "BCSR")),
            Api(f"{JAX}.BCSR.from_bcoo", takes=is_sparse(0, "coo")),
            method(f"{JAX}.BCSR.to_bcoo", takes=is_sparse(0, "csr")),
            *(Api(f"scipy.sparse.{to}_array", takes=starts_dense) for to in ("coo", "csr", "csc")),
            *(method(f"{SCIPY}.to{to}") for to in ("coo", "csr", "csc", "dia", "lil", "dok")),
        ],
        requires=lambda case: True,
    ),
    rearrangement(
        "to_blocks",
        arguments.to_blocks,
        gathers.in_blocks,
        [
            Api("torch.Tensor.to_sparse_bsr", Form.METHOD, {"block": POSITIONAL}),
            Api("torch.Tensor.to_sparse_bsc", Form.METHOD, {"block": POSITIONAL}),
            method(f"{SCIPY}.tobsr", options={"block": POSITIONAL}),
        ],
        requires=lambda case: True,
    ),
]
