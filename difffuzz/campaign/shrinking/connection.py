"""Whether two wrong values of a function lie in one stretch of its inputs.

A function has a different formula for each range, so a fault at 1000 and a fault at 3 are one only
if the numbers between them fail too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.judge.trial import Trial
from difffuzz.model.case import Case, Operand
from difffuzz.model.dtypes import Array, Shape, cast, component, float_format, is_inexact
from difffuzz.model.verdict import Fault
from difffuzz.ops.op import Accuracy

# The faults that the guilty library shows on a case, with this element refereed for sure.
Test = Callable[[Trial, Shape | None], Sequence[Fault]]

# So many sound points in a row are a gap. Lost digits come and go from one input to the next.
GAP = 1
GAP_IN_LOST_DIGITS = 6
SINGLE_OCTAVES = 12  # a function changes formula mostly among ordinary numbers


def are_connected(old: Failure, new: Failure, test: Test) -> bool:
    """True, too, where the question does not arise."""
    is_one_call = all(x.size == 1 for each in (old, new) for x in each.case.operands)
    is_function = new.trial.op.elementwise and new.trial.accuracy is Accuracy.FUNCTION
    if not (is_function and is_one_call) or new.fault.at is None or old.fault.key == new.fault.key:
        return True
    symptoms = {old.fault.key.symptom, new.fault.key.symptom}
    gap, misses = GAP_IN_LOST_DIGITS if "inaccurate" in symptoms else GAP, 0
    for case in _way_back(new.case, old.case):
        faults = test(Trial(new.trial.op, case), new.fault.at)
        misses = 0 if any(each.key.symptom in symptoms for each in faults) else misses + 1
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
