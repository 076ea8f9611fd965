"""Call forms: operands that are not contiguous, `out=`, and calls in place."""

from dataclasses import replace

from hypothesis import strategies as st

from difffuzz.generate.values import MAX_DISTINCT
from difffuzz.model.case import Case, Dense, Operand, Scalar
from difffuzz.model.dtypes import Shape, kind
from difffuzz.model.views import EXPANDED_AXES, OUTPUT_MODES, VIEWS, fits

_IS_VIEWED = st.sampled_from([False, False, False, True])
_OUTPUT_MODES = st.sampled_from([OUTPUT_MODES[0]] * 12 + list(OUTPUT_MODES[1:]))
_KINDS = ("bool", "integer", "float", "complex")  # each holds those before it


def draw_form(draw: st.DrawFn, case: Case) -> Case:
    operands = case.operands
    if draw(_IS_VIEWED):
        operands = tuple(_draw_view(draw, operand) for operand in operands)
    return replace(case, operands=operands, target=draw(_OUTPUT_MODES))


def can_be_overwritten(case: Case, shape: Shape) -> bool:
    """Whether the result fits the first operand, with no promotion and no shared memory."""
    first = case.operands[0] if case.operands else None
    if type(first) is not Dense or first.shape != shape or first.view in EXPANDED_AXES:
        return False
    numbers = (x for x in case.operands if isinstance(x, Scalar))
    return (
        "dtype" not in case.options
        and all(x.dtype == first.dtype for x in case.arrays)
        and all(_KINDS.index(kind(x.dtype)) <= _KINDS.index(kind(first.dtype)) for x in numbers)
    )


def _draw_view(draw: st.DrawFn, operand: Operand) -> Operand:
    if not isinstance(operand, Dense) or isinstance(operand, Scalar):
        return operand
    # Once expanded, a long array would no longer repeat itself, and could not be saved.
    is_long = operand.size > MAX_DISTINCT
    views = [x for x in VIEWS if fits(x, operand.shape) and not (is_long and x in EXPANDED_AXES)]
    return replace(operand, view=draw(st.sampled_from(views)))
