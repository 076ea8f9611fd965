"""One element of an op's result: a formula, and the inputs that it is applied to."""

import cmath
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from flint import arb, ctx

from difffuzz.exact import steps
from difffuzz.exact.differences import Differences, Move
from difffuzz.exact.magnitude import Magnitude
from difffuzz.exact.number import AbsorbingZero, Ball, Moved, Number, Offset, Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS, evaluate
from difffuzz.judge.inputs import Block, Input
from difffuzz.model.dtypes import float_format, is_inexact
from difffuzz.ops.op import Formula, Scale

Piece = Input | Block
_NEGLIGIBLE_SHARE = 2.0**-40  # of the smallest normal number


@dataclass(frozen=True, eq=False)
class Element:
    formula: Formula
    pieces: tuple[Piece, ...]
    zeros_absorb: bool = False  # an unstored zero times anything is zero
    move: Move = ()
    scale_formula: Callable[..., Scale] | None = None
    _moved: dict[Move, "Element"] = field(default_factory=dict, init=False)
    _partials: dict[tuple[Move, ...], "Partial"] = field(default_factory=dict, init=False)

    @property
    def inputs(self) -> Iterator[Input]:
        for piece in self.pieces:
            yield from piece if isinstance(piece, list) else [piece]

    @property
    def truth(self) -> Number:
        """Raises Undecided where there is none."""
        return _unless_undecided(self._truth)

    @cached_property
    def magnitude(self) -> Magnitude:
        """Only for formulas made of + - * and /."""
        return Magnitude.of(self._apply(_magnitude))

    @cached_property
    def scale(self) -> Scale:
        """Of an op that is judged normwise. Raises Unspecified where it is too ill conditioned."""
        with ctx.workprec(PRECISIONS[0]):
            scale: Scale = self._apply(self._number, self.scale_formula)
        return scale

    def under(self, rounding: steps.Rounding) -> Number:
        """A ball that holds what rounding each input and each step can make of it."""

        def lift(given: Input) -> Number:
            x = self._number(given)
            return Number(rounding.step(x.value), x.stored, x.plain, x.dtype) if x.is_finite else x

        with ctx.workprec(PRECISIONS[0]), steps.under(rounding):
            return Number.of(self._apply(lift))

    def reread(self, change: Callable[[Input], Input]) -> Self:
        pieces = tuple(
            piece.changed(change) if isinstance(piece, Block) else change(piece)
            for piece in self.pieces
        )
        reread = replace(self, pieces=pieces)
        pairs = zip(self.inputs, reread.inputs, strict=True)
        return self if all(old is new or repr(old) == repr(new) for old, new in pairs) else reread

    def moved(self, move: Move) -> "Element":
        if move not in self._moved:
            self._moved[move] = replace(self, move=self.move + move)
        return self._moved[move]

    def along(self, *directions: Move) -> "Partial":
        """Its derivative along each of these in turn."""
        key = tuple(sorted(directions))
        if key not in self._partials:
            self._partials[key] = Partial(self, key)
        return self._partials[key]

    def after(self, move: Move) -> Number:
        """Its value after a further move, at the current precision."""
        offsets: dict[int, list[Offset]] = {}
        for shift in self.move + move:
            offsets.setdefault(shift.position, []).append(shift[1:])

        def lift(given: Input) -> Number:
            number = self._number(given)
            return Moved(number, offsets[given.position]) if given.position in offsets else number

        return Number.of(self._apply(lift))

    @cached_property
    def _truth(self) -> Number | Undecided:
        try:
            return evaluate(lambda: self.after(()))
        except Undecided as undecided:
            return undecided

    def _apply(self, lift: Callable[[Input], Any], formula: Formula | None = None) -> Any:
        lifted = [x.lifted(lift) if isinstance(x, Block) else lift(x) for x in self.pieces]
        with np.errstate(all="ignore"):  # NumPy checks the CPU's flags even after object loops
            return (formula or self.formula)(*lifted)

    def _number(self, given: Input) -> Number:
        if given.is_ambiguous:
            raise Undecided("duplicates whose sum the dtype cannot hold")
        if self.zeros_absorb and not given.stored:
            return AbsorbingZero(stored=False)
        return Number.of(given.value, given.stored, given.dtype)


@dataclass(frozen=True, eq=False)
class Partial:
    """A first or second derivative of an element."""

    element: Element
    directions: tuple[Move, ...]
    _kinks: dict[tuple[Move, ...], Ball | None] = field(default_factory=dict, init=False)

    @property
    def inputs(self) -> Iterator[Input]:
        return self.element.inputs

    @property
    def truth(self) -> Number:
        """Raises Undecided where there is none."""
        return _unless_undecided(self._truth)

    def moved(self, move: Move) -> "Partial":
        return self.element.moved(move).along(*self.directions)

    def kink(self, *sides: Move) -> Ball | None:
        """How far the slopes on these sides are from their mean. None where it is smooth."""
        if sides not in self._kinks:
            self._kinks[sides] = self._differences.kink(self.truth.value, sides)
        return self._kinks[sides]

    @cached_property
    def _differences(self) -> Differences:
        inputs = list(self.inputs)
        tiny = min(float_format(x.dtype).tiny for x in inputs if is_inexact(x.dtype))
        negligible = arb(min(tiny, float_format("float32").tiny)) * _NEGLIGIBLE_SHARE
        return Differences(self.element.after, self.directions, _scale(inputs), negligible)

    @cached_property
    def _truth(self) -> Number | Undecided:
        try:
            if not self.element.truth.is_finite:
                raise Unspecified("the value is not finite")
            return self._differences.limit()
        except Undecided as undecided:
            return undecided


def _scale(inputs: list[Input]) -> int:
    """The exponent of a length under 1 and every input; as much less again as the inputs differ.

    The stairs of a quotient of far-apart numbers are that narrow.
    """
    parts = (
        part for x in inputs if cmath.isfinite(x.value) for part in (x.value.real, x.value.imag)
    )
    exponents = [math.frexp(part)[1] - 1 for part in parts if part] or [0]
    return min(*exponents, 0) - (max(exponents) - min(exponents))


def _unless_undecided(truth: Number | Undecided) -> Number:
    if isinstance(truth, Undecided):
        raise truth.with_traceback(None)
    return truth


def _magnitude(given: Input) -> Magnitude:
    total = sum(map(Magnitude.of, given.parts), Magnitude.of(0))
    return replace(total, stored=given.stored)
