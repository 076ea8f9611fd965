"""The dtype that a result must have, by its own library's rules."""

from difffuzz.model.case import Case
from difffuzz.model.dtypes import as_complex, component, is_inexact
from difffuzz.model.outcome import Returned
from difffuzz.ops.api import Api
from difffuzz.ops.op import Op, ResultDtype
from difffuzz.registry import REGISTRY


def expected_dtype(op: Op, api: Api, case: Case, outcome: Returned) -> str | None:
    """None where the library has no rule."""
    if (place := case.gradient_by) is not None:
        return case.operands[place].dtype
    if case.derivatives:  # a tangent has the dtype of its value
        return outcome.undifferentiated.dtype
    return _of_value(op, api, case, outcome.promoted) or outcome.uncompiled_dtype


def _of_value(op: Op, api: Api, case: Case, common: str | None) -> str | None:
    """`common` is the library's promotion of the operands, held dense."""
    if "dtype" in case.options:
        return str(case.options["dtype"])
    if op.result_dtype is ResultDtype.FIRST or case.target == "in-place":
        return case.operands[0].dtype
    if op.result_dtype is ResultDtype.BOOL:
        return "bool"
    is_mixed = len({array.dtype for array in case.arrays}) > 1
    if common is None or (is_mixed and not api.promotes):
        return None
    match op.result_dtype:
        case ResultDtype.COMMON:
            return common
        case ResultDtype.COMMON_IF_INEXACT:
            return common if is_inexact(common) else None
        case ResultDtype.COMPONENT:
            return (
                component(common) if is_inexact(common) or op.elementwise or op.is_sparse else None
            )
        case ResultDtype.COMPLEX:
            return as_complex(common)
        case ResultDtype.UNRULED | ResultDtype.WHOLE:
            return None


def is_acceptable(dtype: str, expected: str | None, api: Api, case: Case) -> bool:
    if expected is None or expected == dtype:
        return True
    return REGISTRY.libraries[api.library].allows_dtype(dtype, expected, api, case)
