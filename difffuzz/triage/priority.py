"""How much a finding matters, and why."""

from typing import Literal, NamedTuple

from difffuzz.judge.traits import OF_VALUES
from difffuzz.model.verdict import Mismatch

# Traits of numbers that few programs have.
EXTREME = frozenset(OF_VALUES.keys() - {"zero", "negative"})


class Priority(NamedTuple):
    priority: Literal["high", "normal", "low", "expected"]
    why: str


def priority(mismatch: Mismatch) -> Priority:
    """The first rule that applies."""
    key = mismatch.key
    if mismatch.caveat:
        return Priority("expected", str(mismatch.caveat))
    if not mismatch.is_proven:
        return Priority("low", "Two libraries differ, and neither is proven wrong.")
    if mismatch.severity == "precision":
        return Priority("low", "The error is small beside the op's ordinary outputs.")
    if mismatch.severity == "range" or key.traits & {"huge", "tiny", "inf", "nan"}:
        return Priority("low", "It needs an infinity, a NaN, or a number near the dtype's limits.")
    if mismatch.severity == "crash":
        return Priority("normal", "The call fails, but not silently.")
    if key.traits & EXTREME:
        return Priority("normal", "It is a gross error, but needs a large or a small number.")
    return Priority("high", "It is a silent, gross error on ordinary numbers.")
