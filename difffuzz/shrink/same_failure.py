"""Whether a mismatch on a simpler case is still the same fault, and not another one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.traits import OF_VALUES, SLIGHT
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import Array, Shape, cast, component, float_format, is_inexact
from difffuzz.model.verdict import LIBRARY_TOO, SEVERITIES, USER, Mismatch
from difffuzz.ops.op import Accuracy
from difffuzz.shrink.order import binding_traits

# The mismatches that the guilty API shows on a case, with this element judged for sure.
FindMismatches = Callable[[CaseJudge, Shape | None], Sequence[Mismatch]]

# An error that has grown with an array stays so many times its tolerance, or it would not convince.
CLEAR_MARGIN = 4
# So many sound points in a row are a gap. Lost digits come and go from one input to the next.
GAP = 1
GAP_IN_LOST_DIGITS = 6
SINGLE_OCTAVES = 12  # a function changes formula mostly among ordinary numbers


def is_same_failure(old: Failure, new: Failure, focus: Shape | None) -> bool:
    """Whether the new fault is the old one, seen on another case, and not some other fault."""
    before, after = old.mismatch.key, new.mismatch.key
    worsening = SEVERITIES.index(old.mismatch.severity) - SEVERITIES.index(new.mismatch.severity)
    is_alike = after.symptom == before.symptom
    # A stand-in's oracle changes with the size of the case.
    is_by_one_oracle = new.mismatch.oracle == old.mismatch.oracle or after.library == USER
    if after.check != before.check or not is_by_one_oracle:
        return False
    if LIBRARY_TOO in after.traits ^ before.traits:
        return False
    if not before.is_numeric:
        return is_alike
    if SLIGHT in after.traits - before.traits:
        return False
    if after.symptom == "inaccurate" and not new.got_and_want[1] and old.got_and_want[1]:
        return False  # lost digits of a zero would read as a false alarm
    if (
        is_alike
        and new.judge.accuracy is not Accuracy.FUNCTION
        and new.margin < min(old.margin, CLEAR_MARGIN)
    ):
        return False
    had, has = (binding_traits(key.traits & frozenset(OF_VALUES)) for key in (before, after))
    if new.mismatch.at != focus:
        is_same_error = (new.mismatch.got, new.mismatch.want) == (
            old.mismatch.got,
            old.mismatch.want,
        )
        is_plainer = has < had and is_same_error and new.judge.accuracy is Accuracy.FUNCTION
        return is_alike and (has == had or is_plainer) and worsening >= 0
    # A misplaced NaN and a misplaced 3 are one fault. So the same element may change its symptom
    # where its inputs got plainer, or where only other elements' inputs changed.
    if not is_alike and _own_inputs(old) == _own_inputs(new) and old.case.dtype == new.case.dtype:
        return new.mismatch.severity != "precision"
    return has <= had and worsening >= 0 and (is_alike or has < had or worsening > 0)


def _own_inputs(failure: Failure) -> str:
    return repr([given.parts for given in failure.judge.expected.reads(failure.mismatch.at or ())])


def are_connected(old: Failure, new: Failure, test: FindMismatches) -> bool:
    """Whether two wrong values of a function lie in one stretch of its inputs, if they are such.

    A function has a different formula for each range, so a fault at 1000 and a fault at 3 are one
    only if the numbers between them fail too.
    """
    is_one_call = all(x.size == 1 for each in (old, new) for x in each.case.operands)
    is_function = new.judge.op.elementwise and new.judge.accuracy is Accuracy.FUNCTION
    if (
        not (is_function and is_one_call)
        or new.mismatch.at is None
        or old.mismatch.key == new.mismatch.key
    ):
        return True
    symptoms = {old.mismatch.key.symptom, new.mismatch.key.symptom}
    gap, misses = GAP_IN_LOST_DIGITS if "inaccurate" in symptoms else GAP, 0
    for case in _way_back(new.case, old.case):
        mismatches = test(CaseJudge(new.judge.op, case), new.mismatch.at)
        misses = 0 if any(each.key.symptom in symptoms for each in mismatches) else misses + 1
        if misses == gap:
            return False
    return True


def _way_back(start: Case, end: Case) -> Iterator[Case]:
    """With the signs of `start`, in growing steps, as far as the sizes of `end`."""
    ways = [
        _octaves(last, first.dtype) - _octaves(first, first.dtype)
        for first, last in zip(start.operands, end.operands, strict=True)
    ]
    ways = [np.nan_to_num(way) for way in ways]
    length = max(np.abs(way).max() for way in ways)
    step = 0.0
    while length > 0.5 and step < length:
        step = min(step + 1 if step < SINGLE_OCTAVES else 1.6 * step, length)
        moved = map(_scaled, start.operands, (way * step / length for way in ways))
        yield replace(start, operands=tuple(moved))


def _parts(operand: Operand) -> Array:
    return cast(operand.values, "complex128").reshape(1).view(np.float64)


def _octaves(operand: Operand, dtype: str) -> Array:
    """The size of each part. It is NaN, and so stays put, for a zero, a NaN or an integer."""
    sizes = np.abs(_parts(operand))
    if not is_inexact(dtype):
        return np.full_like(sizes, np.nan)
    limits = float_format(component(dtype))
    return np.log2(np.where(sizes == 0, np.nan, np.minimum(sizes, limits.largest / 2)))


def _scaled(operand: Operand, octaves: Array) -> Operand:
    if not octaves.any():
        return operand
    with np.errstate(all="ignore"):
        parts = _parts(operand) * 2 ** (octaves / 2) * 2 ** (octaves / 2)
    return operand.with_values(
        cast(parts.view(np.complex128), operand.dtype).reshape(operand.shape)
    )
