"""One element of one result, as the referee is asked about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from flint import acb

from difffuzz.exact.magnitude import Magnitude
from difffuzz.exact.number import AbsorbingZero, Number, Undecided
from difffuzz.exact.rounding import evaluate
from difffuzz.judge.inputs import Input
from difffuzz.model.case import Case
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula

Piece = Input | list[Input]


class Shift(NamedTuple):
    """A small move of one input, to a place that no dtype need hold."""

    position: int
    by: Fraction
    imaginary: bool = False


@dataclass(frozen=True, eq=False)
class Element:
    """A formula and the inputs that it is applied to."""

    formula: Formula
    pieces: tuple[Piece, ...]
    zeros_absorb: bool = False  # an unstored zero times anything is zero
    shift: Shift | None = None
    _shifted: dict[Shift, "Element"] = field(default_factory=dict, init=False)

    @property
    def inputs(self) -> Iterator[Input]:
        for piece in self.pieces:
            yield from piece if isinstance(piece, list) else [piece]

    @property
    def truth(self) -> Number:
        """Raises Undecided where there is none."""
        if isinstance(self._truth, Undecided):
            raise self._truth
        return self._truth

    @cached_property
    def magnitude(self) -> Magnitude:
        """Only for formulas made of + - * and /."""
        return Magnitude.of(self._apply(_magnitude))

    def reread(self, change: Callable[[Input], Input]) -> Self:
        pieces = tuple(
            [change(each) for each in piece] if isinstance(piece, list) else change(piece)
            for piece in self.pieces
        )
        return self if repr(pieces) == repr(self.pieces) else replace(self, pieces=pieces)

    def shifted(self, shift: Shift) -> "Element":
        if shift not in self._shifted:
            self._shifted[shift] = replace(self, shift=shift)
        return self._shifted[shift]

    def slope(self, step: Shift) -> Number:
        """The central difference over this step. Raises Undecided."""
        ends = [self.shifted(step._replace(by=sign * step.by)) for sign in (1, -1)]

        def quotient() -> Number:
            after, before = (Number.of(end._apply(end._number)) for end in ends)
            return (after - before) / (2 * step.by)

        return evaluate(quotient)

    @cached_property
    def _truth(self) -> Number | Undecided:
        try:
            return evaluate(lambda: self._apply(self._number))
        except Undecided as undecided:
            return undecided

    def _apply(self, lift: Callable[[Input], Any]) -> Any:
        lifted = [
            np.fromiter(map(lift, piece), object) if isinstance(piece, list) else lift(piece)
            for piece in self.pieces
        ]
        with np.errstate(all="ignore"):  # NumPy checks the CPU's flags even after object loops
            return self.formula(*lifted)

    def _number(self, given: Input) -> Number:
        if given.is_ambiguous:
            raise Undecided("duplicates whose sum the dtype cannot hold")
        if self.zeros_absorb and not given.stored:
            return AbsorbingZero(stored=False)
        number = Number.of(given.value, given.stored, given.dtype)
        if self.shift and self.shift.position == given.position:
            by = Number.of(self.shift.by).value
            number.value += acb(0, by) if self.shift.imaginary else by
        return number


@dataclass(frozen=True, eq=False)
class Question:
    """Conventions amend the fields from `dtype` on, to say what else a library may be computing."""

    case: Case
    api: Api
    common: str | None  # of an elementwise op: the operands' dtype, by the library's rules
    due: str  # the dtype that those rules call for; the result's may be wider
    dtype: str  # that the result is rounded to
    element: Element
    accuracy: Accuracy
    accumulator: str  # the dtype of partial results
    flushes: bool = False  # partial results below the smallest normal number become zero


def accumulator_for(dtype: str) -> str:
    return "float32" if is_inexact(dtype) and float_format(dtype).is_half else dtype


def _magnitude(given: Input) -> Magnitude:
    total = sum(map(Magnitude.of, given.parts), Magnitude.of(0))
    return replace(total, stored=given.stored)
