"""Whether a wrong derivative is only the slope of a fault in the order beneath it.

The judge sees to that where the lower order is wrong at the same point. But a wrong function
crosses the right one here and there, as twice the sine does at zero.
"""

from typing import NamedTuple

from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge.allowance import FUNCTION_ULPS
from difffuzz.judge.trial import Trial
from difffuzz.model.dtypes import cast, float_format, kind
from difffuzz.model.outcome import Returned

STEPS = (2.0**-5, 2.0**-2)  # times the input's size, or 1
MISMATCH = 0.5  # between the error in the derivative and the derivative of the error


class _Side(NamedTuple):
    x: float
    error: complex
    is_fault: bool
    is_off: bool  # by more than rounding, though the slack of the input may excuse that


def is_inherited(suspect: Suspect, shrunk: Failure, *, has_fault_beneath: bool) -> bool:
    """The lower order has to be off on both sides. A tail that has rounded to its limit is not."""
    case = shrunk.case
    is_real = all(
        kind(x.dtype) != "complex" and x.size == x.values.size == 1 for x in case.operands
    )
    if not (case.derivatives and shrunk.fault.key.is_numeric and is_real):
        return False
    outer, (got, want) = case.derivatives[-1], shrunk.got_and_want
    centre = float(case.operands[outer.wrt].values.item())
    for step in (share * size for share in STEPS for size in {min(abs(centre), 1) or 1, 1}):
        left, right = (_beneath(suspect, shrunk, centre + sign * step) for sign in (-1, 1))
        if not (left and right and left.x < right.x):
            continue
        if all(x.is_fault or (x.is_off and has_fault_beneath) for x in (left, right)):
            slope = (right.error - left.error) / (right.x - left.x) * outer.direction[0].real
            if abs(slope - (got - want)) < MISMATCH * abs(got - want):
                return True
    return False


def _beneath(suspect: Suspect, failure: Failure, x: float) -> _Side | None:
    place = failure.case.derivatives[-1].wrt
    operand = failure.case.operands[place]
    moved = operand.with_values(cast(x, operand.dtype).reshape(operand.values.shape))
    trial = Trial(failure.trial.op, failure.case.beneath.with_operand(place, moved))
    outcome, verdict = suspect.examine(trial)
    result = trial.dense(outcome.result) if isinstance(outcome, Returned) else None
    if result is None or result.shape != trial.shape or result.size != 1:
        return None
    if (truth := trial.truth((0,) * result.ndim, "complex128")) is None:
        return None
    error = result.item() - truth
    is_off = abs(error) > FUNCTION_ULPS * float_format(operand.dtype).eps * abs(truth)
    return _Side(float(moved.values.item()), error, bool(verdict.faults), is_off)
