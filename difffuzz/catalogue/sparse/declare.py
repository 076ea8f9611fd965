"""What the declarations of sparse ops share."""

from collections.abc import Callable, Sequence
from typing import Any

from difffuzz.generate.arguments import Arguments
from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES, kind
from difffuzz.model.sparse import Sparse
from difffuzz.ops.api import Api, Form
from difffuzz.ops.gathers import Gather
from difffuzz.ops.op import Accuracy, Formula, Op, ResultDtype

JAX = "jax.experimental.sparse"
SCIPY = "scipy.sparse.sparray"
FACTORS = {"alpha": "alpha", "beta": "beta"}


def has_sparse(case: Case) -> bool:
    """And factors that make sense: truth values have no multiples, and BLAS skips a product
    that is scaled by zero, NaN and all."""
    factors = [value for name, value in case.options.items() if name in FACTORS]
    if factors and any(operand.dtype == "bool" for operand in case.operands):
        return False
    are_whole = all(isinstance(factor, int) for factor in factors)
    return bool(case.sparse_operands) and are_whole and case.options.get("alpha") != 0


def converts_floats(case: Case) -> bool:
    return has_sparse(case) and ("dtype" not in case.options or kind(case.dtype) == "float")


def is_sparse(place: int, *layouts: str) -> Callable[[Case], bool]:
    """Whether that operand is sparse, in one of these layouts if any are given."""

    def test(case: Case) -> bool:
        operand = case.operands[place]
        return isinstance(operand, Sparse) and (not layouts or operand.layout in layouts)

    return test


def are_matrices(case: Case) -> bool:
    return all(len(operand.shape) == 2 for operand in case.operands)


def method(path: str, **details: Any) -> Api:
    """A method of the sparse array that comes first."""
    details.setdefault("takes", is_sparse(0))
    return Api(path, Form.METHOD, **details)


def operator(path: str) -> Api:
    return Api(path, Form.METHOD)


def sparsified(path: str, **details: Any) -> Api:
    return Api(path, transform=f"{JAX}.sparsify", **details)


def sparse_op(
    name: str,
    arguments: Arguments,
    gather: Gather,
    formula: Formula,
    apis: Sequence[Api | str],
    accuracy: Accuracy = Accuracy.PRODUCTS,
    dtypes: tuple[str, ...] = DTYPES,
    result_dtype: ResultDtype = ResultDtype.COMMON,
    requires: Callable[[Case], bool] = has_sparse,
    **details: Any,
) -> Op:
    name = f"sparse_{name}"
    kinds = (dtypes, result_dtype, requires)
    return Op(name, "sparse", arguments, gather, formula, accuracy, apis, *kinds, **details)
