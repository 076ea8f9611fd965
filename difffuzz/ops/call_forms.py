"""Which views, targets and contexts leave a call's result as it is."""

from typing import TYPE_CHECKING

from difffuzz.generate import forms
from difffuzz.model import views
from difffuzz.model.case import Case, Dense, Scalar
from difffuzz.model.dtypes import HALVES, Shape, is_inexact
from difffuzz.model.errors import InvalidCase

if TYPE_CHECKING:
    from difffuzz.ops.op import Op


def check_form(op: "Op", case: Case, shape: Shape) -> None:
    """Raises InvalidCase. `shape` is the result's."""
    dense = [x for x in case.operands if isinstance(x, Dense)]
    if not all(views.fits(x.view, x.shape) for x in dense):
        raise InvalidCase("an operand has too few axes for its view")
    if case.target != "new" and (case.derivatives or op.is_sparse):
        raise InvalidCase("only a plain dense call can be given a target")
    if case.target == "strided-out" and not shape:
        raise InvalidCase("a result with no axes has no strides")
    if case.target in views.OVERWRITTEN and not forms.can_be_overwritten(case, shape):
        raise InvalidCase("the operand cannot hold the result")
    if case.target.startswith("out-is") and not (op.keeps_dtype and is_inexact(case.dtype)):
        raise InvalidCase("as `out`, the operand would set the result's dtype")
    if case.context != "plain" and not _takes_context(op, case):
        raise InvalidCase(f"this call cannot be made in the context {case.context}")


def _takes_context(op: "Op", case: Case) -> bool:
    is_plain = case.target == "new" and not (case.derivatives or op.is_sparse or op.state)
    if not (is_plain and case.operands and isinstance(case.operands[0], Dense)):
        return False
    has_array_first = not isinstance(case.operands[0], Scalar)
    match case.context:
        case "method":
            return has_array_first
        case "where-mask":
            return has_array_first and bool(op.elementwise)
        case "vmap" | "vmap-first":
            # A 0-d array gains an axis, and with it a say in torch's promotion.
            # And a fused op is batched step by step, so a half type is rounded more often.
            is_alike = len({x.dtype for x in case.arrays}) == 1 and case.dtype not in HALVES
            return has_array_first and is_alike and not op.has_data_dependent_shape
        case "requires-grad" | "no-grad":
            return bool(case.variables)
    return True
