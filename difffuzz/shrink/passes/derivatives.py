"""Passes that make a derivative plainer: its order, its modes, its operands and its directions."""

from collections.abc import Iterator
from dataclasses import replace

from difffuzz.exact.number import Undecided
from difffuzz.execute.failure import Failure
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.derivative import nestings
from difffuzz.model.errors import InvalidCase

_CONSTANTS = ((1,), (2,), (1 + 1j,))
_PLAIN = (*_CONSTANTS, (1j,), (0,), (1, 0), (0, 1), (1, 2), (1, 2, 3), (1, 2, 3, 4, 5))


def lower_order(failure: Failure) -> Iterator[Case]:
    """For a crash. A wrong number that follows from a lower order is no fault to begin with."""
    if failure.case.derivatives and not failure.mismatch.key.is_numeric:
        yield failure.case.undifferentiated
        yield failure.case.lower_order
        yield replace(failure.case, derivatives=failure.case.derivatives[1:])


def plainer_modes(failure: Failure) -> Iterator[Case]:
    return map(failure.case.in_modes, nestings(failure.case.order))


def constant_directions(failure: Failure) -> Iterator[Case]:
    """These stay the same for an element, wherever later passes move it."""
    case = failure.case
    for direction in _CONSTANTS if case.derivatives else ():
        derivatives = tuple(replace(each, direction=direction) for each in case.derivatives)
        yield replace(case, derivatives=derivatives)


def plainer_directions(failure: Failure) -> Iterator[Case]:
    case = failure.case
    for level, derivative in enumerate(case.derivatives):
        numbers = derivative.direction
        constants = [(number,) for number in dict.fromkeys(numbers)]
        shorter = [numbers[:length] for length in range(2, len(numbers))]
        for direction in (*_PLAIN, tuple(x.real for x in numbers), *constants, *shorter):
            derivatives = list(case.derivatives)
            derivatives[level] = replace(derivative, direction=direction)
            yield replace(case, derivatives=tuple(derivatives))


def earlier_operands(failure: Failure) -> Iterator[Case]:
    """The order of two derivatives makes no difference, nor that of a symmetric op's operands."""
    case = failure.case
    if case.order == 2:
        inner, outer = case.derivatives
        swapped = (replace(inner, wrt=outer.wrt), replace(outer, wrt=inner.wrt))
        yield replace(case, derivatives=swapped)
    if case.derivatives and len(case.operands) == 2 and _is_symmetric(failure.judge):
        yield case.swapped


def _is_symmetric(judge: CaseJudge) -> bool:
    """At this very point, which is all that the shrinker needs."""
    if not judge.op.elementwise or any(operand.size != 1 for operand in judge.case.operands):
        return False
    try:
        both = (x.undifferentiated for x in (judge, CaseJudge(judge.op, judge.case.swapped)))
        left, right = (each.expected.truth((0,) * len(each.shape)) for each in both)
    except (InvalidCase, Undecided):
        return False
    return left.is_finite and right.is_finite and (left - right).value.contains(0)
