"""Passes that make the numbers rounder."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from difffuzz.execute.failure import Failure
from difffuzz.judge.traits import OF_VALUES, value_masks
from difffuzz.model.case import Case, Dense, Index, Operand
from difffuzz.model.dtypes import Array, PyNumber, cast, kind, repeated
from difffuzz.shrink.candidates import all_then_each, edited
from difffuzz.shrink.order import MAX_READ_SINGLY


def counted(case: Case) -> Case:
    """The case with 1, 2, 3 and so on for its numbers, as a person would fill it."""
    operands, start = [], 0
    for operand in case.operands:
        operands.append(_counting(operand, start))
        start += operand.values.size
    return replace(case, operands=tuple(operands))


def plain_numbers(failure: Failure) -> Iterator[Case]:
    case = failure.case
    yield counted(case)
    yield from all_then_each(case, _counting)
    for trait in OF_VALUES:
        yield from all_then_each(case, partial(_without, trait))
    yield from all_then_each(case, _mapped(lambda x: abs(x.real) + abs(x.imag) * 1j))
    yield from all_then_each(case, _mapped(lambda x: np.where(np.isinf(x), np.nan, x)))
    if not failure.mismatch.key.is_hang:  # it would end at a call that is merely slow
        yield from all_then_each(case, _mapped(lambda x: np.sign(x) * np.sqrt(np.abs(x))))


def repetition(failure: Failure) -> Iterator[Case]:
    """An array that has to stay large can still be a short formula."""
    case, reads = failure.case, failure.reads()

    def constant(place: int, operand: Operand) -> Operand:
        if not reads[place] or operand.values.size <= 1:
            return operand
        return _repeating(operand, operand.to_dense().ravel()[reads[place][0]])

    def lone(trait: str, operand: Operand) -> Operand:
        """Ones, and in each run of them the first number that has the trait, where it stood."""
        places = np.flatnonzero(value_masks(operand.repeating_unit, operand.dtype)[trait])[:1]
        return (
            _repeating(operand, np.append(np.ones(sum(places)), operand.repeating_unit[places]))
            if len(places)
            else operand
        )

    def repeating(period: int, operand: Operand) -> Operand:
        return _repeating(operand, operand.values.ravel()[:period])

    yield from edited(case, constant)
    for trait in sorted(failure.mismatch.key.traits & OF_VALUES.keys()):
        yield from all_then_each(case, partial(lone, trait))
    for period in (1, 2, 3, 8, MAX_READ_SINGLY, 256):
        yield from all_then_each(case, partial(repeating, period))


def rounder_numbers(failure: Failure) -> Iterator[Case]:
    """Each value in turn: in a small array wherever it stands, in a large one all its copies."""
    for digits in () if failure.judge.op.elementwise else (1, 2, 3):
        yield from all_then_each(failure.case, _mapped(partial(_all_rounded, digits)))
    for place, operand in enumerate(failure.case.operands):
        values = operand.values
        if values.size <= MAX_READ_SINGLY:
            masks = [np.arange(values.size).reshape(values.shape) == i for i in range(values.size)]
        else:
            masks = [values == each for each in np.unique(operand.repeating_unit)[:MAX_READ_SINGLY]]
        for mask in (mask for mask in masks if mask.any()):
            value = values[mask].item(0)
            plainer = () if failure.mismatch.key.is_hang else _plainer(value)
            for rounder in (*plainer, *_in_fewer_digits(value)):
                new = np.where(mask, cast(rounder, operand.dtype), values)
                yield failure.case.with_operand(place, operand.with_values(new))


def _counting(operand: Operand, start: int = 0) -> Operand:
    numbers = (start + np.arange(9)) % 9 + 1
    is_complex = kind(operand.dtype) == "complex"
    return _repeating(operand, numbers + 1j if is_complex else numbers)


def _repeating(operand: Operand, repeating_unit: Array) -> Operand:
    if isinstance(operand, Index):
        return operand
    return operand.with_values(repeated(cast(repeating_unit, operand.dtype), operand.values.shape))


def _without(trait: str, operand: Operand) -> Operand:
    # A small array is taken whole, so that equal numbers can part.
    repeating_unit = (
        operand.repeating_unit if operand.values.size > MAX_READ_SINGLY else operand.values.ravel()
    )
    plain = _counting(Dense(repeating_unit), 1).values
    return _repeating(
        operand, np.where(value_masks(repeating_unit, operand.dtype)[trait], plain, repeating_unit)
    )


def _mapped(function: Callable[[Array], Array]) -> Callable[[Operand], Operand]:
    def edit(operand: Operand) -> Operand:
        with np.errstate(all="ignore"):
            return _repeating(operand, function(cast(operand.repeating_unit, "complex128")))

    return edit


def _all_rounded(digits: int, values: Array) -> Array:
    """To so many digits of the largest, which keeps the structure of a matrix."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    unit = 10.0 ** (np.floor(np.log10(largest)) + 1 - digits)
    return np.asarray(np.where(np.isfinite(values), np.round(values / unit) * unit + 0.0, values))


def _plainer(value: PyNumber) -> Iterator[PyNumber]:
    yield from (1, 2, 0, -1)
    if isinstance(value, complex):
        yield from (1 + 1j, value.real, complex(1, value.imag), complex(value.real, 1))
    if isinstance(value, int):
        yield from (-2, 128, 256, 2**24 + 1, 2**31, 2**53 + 1)
    if isinstance(value, float) and math.isfinite(value) and value:
        exponent = round(math.log10(abs(value)))
        nearer = (
            *(x for x in (2, 3) if x < exponent // 4),
            exponent // 4,
            exponent // 2,
            exponent * 3 // 4,
            exponent,
        )
        yield from (math.copysign(float(f"1e{power}"), value) for power in nearer)


def _in_fewer_digits(value: PyNumber) -> Iterator[PyNumber]:
    for digits in () if isinstance(value, int) else (1, 2, 3, 5):
        real, imag = (float(f"{side:.{digits}g}") for side in (value.real, value.imag))
        yield complex(real, imag) if isinstance(value, complex) else real
