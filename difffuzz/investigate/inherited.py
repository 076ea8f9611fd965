"""Whether a wrong derivative only follows from a fault in the order beneath it.

The judge sees to that where the lower order is wrong at the same point. But a wrong function
crosses the right one here and there, as twice the sine does at zero, and a direction of zero hides
it too. These take further calls, so they are tried on shrunk cases.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import FUNCTION_ULPS
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import COMPLEXES, FLOATS, Array, cast, float_format, kind
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.model.sparse import Sparse
from difffuzz.ops.directions import directions

STEPS = (2.0**-5, 2.0**-2)  # times the input's size, or 1
MISMATCH = 0.5  # between the error in the derivative and the derivative of the error
MAX_PROBED_ELEMENTS = 16


class _Side(NamedTuple):
    """The order beneath, a step away."""

    errors: Array
    is_fault: bool
    is_off: bool  # by more than rounding, though the conditioning may excuse that


def is_inherited(
    implementation: Implementation, shrunk: Failure, *, is_lower_order_faulty: bool
) -> bool:
    case = shrunk.case
    if (
        not (case.derivatives and shrunk.mismatch.key.is_numeric)
        or case.elements > MAX_PROBED_ELEMENTS
    ):
        return False
    if _is_hidden_by_zero(implementation, shrunk):
        return True
    with np.errstate(all="ignore"):
        return _is_slope_of_error(implementation, shrunk, is_lower_order_faulty)


def _is_hidden_by_zero(implementation: Implementation, shrunk: Failure) -> bool:
    """Zero times a wrong first derivative is right, and zero times an excused infinity is NaN."""
    case, at = shrunk.case, shrunk.mismatch.at
    if all(any(each.direction) for each in case.derivatives):
        return False
    ones = tuple(replace(each, direction=(1,)) for each in case.derivatives)
    judge = shrunk.judge.of(replace(case, derivatives=ones))
    outcome, verdict = implementation.examine(judge, at, alone=True)
    result = judge.dense(outcome.result) if isinstance(outcome, Returned) else None
    is_excused_infinity = (
        result is not None and not verdict.mismatches and not np.isfinite(result[at or ()])
    )
    return bool(verdict.inherited or is_excused_infinity)


def _is_slope_of_error(
    implementation: Implementation, shrunk: Failure, is_lower_order_faulty: bool
) -> bool:
    """The lower order has to be off on both sides. A tail that has rounded to its limit is not."""
    case, at, judge = shrunk.case, shrunk.mismatch.at or (), shrunk.judge
    if any(kind(operand.dtype) == "complex" for operand in case.operands):
        return False
    outer, (got, want) = case.derivatives[-1], shrunk.got_and_want
    operand = case.operands[outer.wrt]
    direction = cast(directions(judge.op, case, judge.dependencies.shape)[-1].values, "complex128")
    centre = cast(operand.values, "float64")
    tangent = direction.real if outer.mode == "forward" else _unit(operand, judge.position(at))
    size = min(np.abs(centre[tangent != 0]).max(initial=0), 1) or 1
    for step in (share * length for share in STEPS for length in {size, 1}):
        ends = [cast(centre + sign * step * tangent, operand.dtype) for sign in (-1, 1)]
        moved = [case.lower_order.with_operand(outer.wrt, operand.with_values(end)) for end in ends]
        left, right = (_lower_order(implementation, judge, each) for each in moved)
        if not (left and right):
            continue
        slopes = (right.errors - left.errors) / (2 * step)
        slope = slopes[at] if outer.mode == "forward" else np.vdot(direction, slopes).real
        are_off = all(x.is_fault or (x.is_off and is_lower_order_faulty) for x in (left, right))
        if are_off and abs(slope - (got - want)) < MISMATCH * abs(got - want):
            return True
    return False


def _unit(operand: Operand, position: int) -> Array:
    """Of its stored values: 1 for the one at this flat position, and 0 for the rest."""
    stored = operand.element_positions if isinstance(operand, Sparse) else np.arange(operand.size)
    return np.asarray(stored == position).reshape(operand.values.shape)


def _lower_order(implementation: Implementation, above: CaseJudge, case: Case) -> _Side | None:
    try:
        judge = CaseJudge(above.op, case)
    except InvalidCase:  # the step has spoilt its structure
        return None
    outcome, verdict = implementation.examine(judge)
    if not isinstance(outcome, Returned) or outcome.dtype not in FLOATS + COMPLEXES:
        return None
    if (result := judge.dense(outcome.result)) is None or result.shape != judge.shape:
        return None
    # Where there is no right value there is no error either.
    truths = np.array([judge.truth(at, "complex128") for at in np.ndindex(*judge.shape)], complex)
    errors = cast(result, "complex128") - truths.reshape(judge.shape)
    errors = np.where(np.isfinite(errors), errors, 0)
    rounding = FUNCTION_ULPS * float_format(outcome.dtype).eps * np.abs(truths.reshape(judge.shape))
    return _Side(errors, bool(verdict.all_mismatches), bool((np.abs(errors) > rounding).any()))
