"""The dtype that a result must have, by its own library's rules."""

import numpy as np

from difffuzz.model.case import Case
from difffuzz.model.dtypes import as_complex, component, is_inexact
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op, Yields


def due_dtype(op: Op, api: Api, case: Case, common: str | None) -> str | None:
    """None where the library has no rule. `common` is its promotion of the operands, held dense."""
    if "dtype" in case.options:
        return str(case.options["dtype"])
    if op.yields is Yields.FIRST or case.target == "in-place":
        return case.operands[0].dtype
    if op.yields is Yields.BOOL:
        return "bool"
    is_mixed = len({array.dtype for array in case.arrays}) > 1
    if common is None or (is_mixed and not api.promotes):
        return None
    match op.yields:
        case Yields.COMMON:
            return common
        case Yields.COMMON_IF_INEXACT:
            return common if is_inexact(common) else None
        case Yields.COMPONENT:
            return (
                component(common) if is_inexact(common) or op.elementwise or op.is_sparse else None
            )
        case Yields.COMPLEX:
            return as_complex(common)
        case Yields.UNRULED | Yields.WHOLE:
            return None


def is_acceptable(dtype: str, due: str | None, api: Api, case: Case) -> bool:
    """SciPy's rule is only that nothing is lost: it picks among the dtypes that it has code for.

    Its special functions and its sparse arrays upcast as they see fit. A sparse array plus or
    minus a scalar zero is a plain copy (`__add__` in scipy/sparse/_base.py).
    """
    if due is None or due == dtype:
        return True
    if api.library != "scipy":
        return False
    beside_zero = any(x.shape == () and x.to_dense() == 0 for x in case.operands)
    is_copy = beside_zero and dtype in [array.dtype for array in case.sparse_operands]
    is_sum = api.path.endswith(("__add__", "__sub__"))
    return (is_sum and is_copy) or bool(np.can_cast(due, dtype, "safe"))
