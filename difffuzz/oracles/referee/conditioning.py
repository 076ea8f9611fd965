"""How far the exact result moves when the inputs do.

This takes point evaluations: a ball over the input overestimates, and forgives real faults.
"""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from difffuzz.exact.differences import Shift
from difffuzz.exact.number import Ball, Number, Undecided, Unspecified
from difffuzz.exact.rounding import clamped, ulp
from difffuzz.model.dtypes import FloatFormat, is_inexact
from difffuzz.oracles.referee.element import Element, Partial

# A result may be right for an input this many ULP away.
INPUT_ULPS = 4
# Whole steps from a large float would all land on whole numbers, or on one phase of a wave.
_FEW_STEPS = [INPUT_ULPS * Fraction(n, 91) for n in (-91, -36, 0, 53, 91)]
_MANY_STEPS = sorted({*_FEW_STEPS, *(Fraction(n * abs(n) + 10 * n, 47) for n in range(-9, 10))})
_WILD = 2.0**-10  # a relative change over a few ULP that calls for a closer look


class ConditioningTerm(NamedTuple):
    change: Ball
    oscillates: bool  # so that `change` may be an underestimate


def conditioning_terms(
    element: Element | Partial, limits: FloatFormat, ulps: int = INPUT_ULPS
) -> Iterator[ConditioningTerm]:
    """For each part of each input, the change as it moves a few ULP."""
    centre = clamped(element.truth.value, limits)
    for position, value, imaginary in movable(element):
        unit = gap(position, value, imaginary, limits)._replace(by=Fraction(ulps, INPUT_ULPS))
        for steps in (_FEW_STEPS, _MANY_STEPS):
            values = [clamped(each, limits) for each in _along(element, unit, steps)]
            change = max(abs(value - centre).upper() for value in values)
            if not change > abs(centre) * _WILD:
                break
        yield ConditioningTerm(change, _turns([each.real for each in values]) > 1)


def absorbs(found: Iterable[ConditioningTerm], excess: Ball) -> bool:
    """Whether these add up to so much. Raises Undecided where the points tried may not tell."""
    oscillates = False
    for term in found:
        excess, oscillates = excess - term.change, oscillates or term.oscillates
        if not excess > 0:
            return True
    if oscillates:
        raise Undecided("the function oscillates within a few ULP of the input")
    return False


def condition_number(element: Element) -> float | None:
    """By how much the op magnifies a relative change in its inputs. None where it has no slope."""
    if not any(is_inexact(each.dtype) for each in element.inputs):
        return None
    with suppress(Undecided):
        truth, total = element.truth, Number.of(0)
        for position, value, imaginary in movable(element):
            derivative = element.along((Shift(position, 1, imaginary),)).truth
            total += abs(derivative) * abs(value)
        if truth.is_finite and total.is_finite and not truth.is_zero:
            return float(total.value / abs(truth.value))
    return None


def movable(element: Element | Partial) -> Iterator[tuple[int, float, bool]]:
    """Zeros stay, as no rounding moves them, and their signs matter."""
    for given in {each.position: each for each in element.inputs}.values():
        if given.stored and cmath.isfinite(given.value):
            for value, imaginary in ((given.value.real, False), (given.value.imag, True)):
                if value:
                    yield given.position, float(value), imaginary


def gap(position: int, value: float, imaginary: bool, limits: FloatFormat) -> Shift:
    """One ULP of this part of an input."""
    return Shift(position, 1, imaginary, math.frexp(ulp(value, limits))[1] - 1)


def _along(element: Element | Partial, unit: Shift, steps: Sequence[Fraction]) -> list[Ball]:
    """The results, where they are finite, after so many units."""
    values = []
    for step in steps:
        try:
            moved = element.moved((unit._replace(by=unit.by * step),)) if step else element
            values += [moved.truth.value] if moved.truth.is_finite else []
        except Unspecified:
            continue
    return values


def _turns(values: Sequence[Ball]) -> int:
    rises = [after > before for before, after in pairwise(values) if not after.overlaps(before)]
    return sum(before != after for before, after in pairwise(rises))
