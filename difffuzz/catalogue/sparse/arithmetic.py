"""Sparse arithmetic, sums and softmax."""

from math import inf
from typing import Any

from difffuzz.catalogue.keywords import NUMPY_AXIS_KEYWORDS, TORCH_AXIS_KEYWORDS
from difffuzz.catalogue.sparse.declare import (
    FACTORS,
    SCIPY,
    converts_floats,
    is_sparse,
    method,
    operator,
    sparse_op,
    sparsified,
)
from difffuzz.exact.functions import exp
from difffuzz.exact.number import NAN, Number, Unspecified
from difffuzz.exact.terms import logsumexp, stored, total
from difffuzz.generate import arguments
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FLOATS, NUMBERS, Array
from difffuzz.ops import gathers
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, ResultDtype


def softmax_of_stored(x: Number, fibre: Array) -> Number | int:
    """torch.sparse.softmax: unstored entries count as -inf, and stay unstored."""
    if not x.stored:
        return 0
    others = stored(fibre)
    if any(not each.is_finite and each.value != -inf for each in others):
        return NAN
    if not x.is_finite:
        return 0 if any(each.is_finite for each in others) else NAN
    peak = max((each for each in others if each.is_finite), key=lambda each: each.value)
    return exp(x - peak) / sum(exp(each - peak) for each in others)


def log_softmax_of_stored(x: Number, fibre: Array) -> Any:
    if not x.stored:
        return 0
    others = stored(fibre)
    if any(not each.is_finite and each.value == inf for each in others):
        raise Unspecified("a softmax with +inf")
    return x - logsumexp(others, in_sequence=True)


def divides_by_number(case: Case) -> bool:
    return is_sparse(0)(case) and not is_sparse(1)(case) and case.operands[1].shape == ()


IN_A_DTYPE: dict[str, Any] = {"choices": {"dtype": ("float64",)}, "requires": converts_floats}
AXIS_AND_DTYPE = {"axis": "dim", "dtype": "dtype"}

OPS = [
    sparse_op(
        "mul",
        arguments.sparse_pair,
        gathers.broadcast,
        lambda a, b: a * b,
        ["torch.mul", sparsified("jax.numpy.multiply"), operator(f"{SCIPY}.__mul__")],
    ),
    sparse_op(
        "add",
        arguments.scaled_sparse_pair,
        gathers.broadcast,
        lambda a, b, *, alpha=1: a + b * alpha,
        [
            Api("torch.add", options=FACTORS),
            sparsified("jax.numpy.add"),
            operator(f"{SCIPY}.__add__"),
        ],
    ),
    sparse_op(
        "sub",
        arguments.scaled_sparse_pair,
        gathers.broadcast,
        lambda a, b, *, alpha=1: a - b * alpha,
        [
            Api("torch.sub", options=FACTORS),
            sparsified("jax.numpy.subtract"),
            operator(f"{SCIPY}.__sub__"),
        ],
        dtypes=NUMBERS,
    ),
    sparse_op(
        "div",
        arguments.sparse_and_number,
        gathers.broadcast,
        lambda a, b: a / b,
        ["torch.div", sparsified("jax.numpy.divide"), operator(f"{SCIPY}.__truediv__")],
        dtypes=NUMBERS,
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        requires=divides_by_number,
    ),
    sparse_op(
        "sum",
        arguments.sparse_reduction,
        gathers.reduction,
        total,
        [
            Api("torch.sparse.sum", options=AXIS_AND_DTYPE),
            Api("torch.sum", options=TORCH_AXIS_KEYWORDS),
            sparsified("jax.numpy.sum", options=NUMPY_AXIS_KEYWORDS),
            method(f"{SCIPY}.sum", options={"axis": "axis"}),
        ],
        result_dtype=ResultDtype.COMMON_IF_INEXACT,
        **IN_A_DTYPE,
    ),
    sparse_op(
        "softmax",
        arguments.sparse_along_axis,
        gathers.with_fibre,
        softmax_of_stored,
        [Api("torch.sparse.softmax", options=AXIS_AND_DTYPE)],
        Accuracy.FUNCTION,
        FLOATS,
        **IN_A_DTYPE,
    ),
    sparse_op(
        "log_softmax",
        arguments.sparse_along_axis,
        gathers.with_fibre,
        log_softmax_of_stored,
        [Api("torch.sparse.log_softmax", options=AXIS_AND_DTYPE)],
        Accuracy.STEPS,
        FLOATS,
        **IN_A_DTYPE,
    ),
]
