"""Whether a wrong derivative only follows from a fault in the order beneath it.

The judge sees to that where the lower order is wrong at the same point. But a wrong function
crosses the right one here and there, as twice the sine does at zero, and a direction of zero hides
it too. These take further calls, so they are tried on shrunk cases.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge.allowance import FUNCTION_ULPS
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import COMPLEXES, FLOATS, Array, cast, float_format, kind
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned
from difffuzz.model.sparse import Sparse
from difffuzz.ops.directions import directions

STEPS = (2.0**-5, 2.0**-2)  # times the input's size, or 1
MISMATCH = 0.5  # between the error in the derivative and the derivative of the error
MOST_ELEMENTS = 16


class _Side(NamedTuple):
    """The order beneath, a step away."""

    errors: Array
    is_fault: bool
    is_off: bool  # by more than rounding, though the slack of the input may excuse that


def is_inherited(suspect: Suspect, shrunk: Failure, *, has_fault_beneath: bool) -> bool:
    case = shrunk.case
    if not (case.derivatives and shrunk.fault.key.is_numeric) or case.elements > MOST_ELEMENTS:
        return False
    if _is_hidden_by_zero(suspect, shrunk):
        return True
    with np.errstate(all="ignore"):
        return _is_slope_of_error(suspect, shrunk, has_fault_beneath)


def _is_hidden_by_zero(suspect: Suspect, shrunk: Failure) -> bool:
    """Zero times a wrong first derivative is right, and zero times an excused infinity is NaN."""
    case, at = shrunk.case, shrunk.fault.at
    if all(any(each.direction) for each in case.derivatives):
        return False
    ones = tuple(replace(each, direction=(1,)) for each in case.derivatives)
    trial = shrunk.trial.of(replace(case, derivatives=ones))
    outcome, verdict = suspect.examine(trial, at, alone=True)
    result = trial.dense(outcome.result) if isinstance(outcome, Returned) else None
    is_excused_infinity = (
        result is not None and not verdict.faults and not np.isfinite(result[at or ()])
    )
    return bool(verdict.inherited or is_excused_infinity)


def _is_slope_of_error(suspect: Suspect, shrunk: Failure, has_fault_beneath: bool) -> bool:
    """The lower order has to be off on both sides. A tail that has rounded to its limit is not."""
    case, at, trial = shrunk.case, shrunk.fault.at or (), shrunk.trial
    if any(kind(operand.dtype) == "complex" for operand in case.operands):
        return False
    outer, (got, want) = case.derivatives[-1], shrunk.got_and_want
    operand = case.operands[outer.wrt]
    direction = cast(directions(trial.op, case, trial.values.shape)[-1].values, "complex128")
    centre = cast(operand.values, "float64")
    tangent = direction.real if outer.mode == "forward" else _unit(operand, trial.position(at))
    size = min(np.abs(centre[tangent != 0]).max(initial=0), 1) or 1
    for step in (share * length for share in STEPS for length in {size, 1}):
        ends = [cast(centre + sign * step * tangent, operand.dtype) for sign in (-1, 1)]
        moved = [case.beneath.with_operand(outer.wrt, operand.with_values(end)) for end in ends]
        left, right = (_beneath(suspect, trial, each) for each in moved)
        if not (left and right):
            continue
        slopes = (right.errors - left.errors) / (2 * step)
        slope = slopes[at] if outer.mode == "forward" else np.vdot(direction, slopes).real
        are_off = all(x.is_fault or (x.is_off and has_fault_beneath) for x in (left, right))
        if are_off and abs(slope - (got - want)) < MISMATCH * abs(got - want):
            return True
    return False


def _unit(operand: Operand, position: int) -> Array:
    """Of its stored values: 1 for the one at this flat position, and 0 for the rest."""
    stored = operand.element_positions if isinstance(operand, Sparse) else np.arange(operand.size)
    return np.asarray(stored == position).reshape(operand.values.shape)


def _beneath(suspect: Suspect, above: Trial, case: Case) -> _Side | None:
    try:
        trial = Trial(above.op, case)
    except InvalidCase:  # the step has spoilt its structure
        return None
    outcome, verdict = suspect.examine(trial)
    if not isinstance(outcome, Returned) or outcome.dtype not in FLOATS + COMPLEXES:
        return None
    if (result := trial.dense(outcome.result)) is None or result.shape != trial.shape:
        return None
    # Where there is no right value there is no error either.
    truths = np.array([trial.truth(at, "complex128") for at in np.ndindex(*trial.shape)], complex)
    errors = cast(result, "complex128") - truths.reshape(trial.shape)
    errors = np.where(np.isfinite(errors), errors, 0)
    rounding = FUNCTION_ULPS * float_format(outcome.dtype).eps * np.abs(truths.reshape(trial.shape))
    return _Side(errors, bool(verdict.faults), bool((np.abs(errors) > rounding).any()))
