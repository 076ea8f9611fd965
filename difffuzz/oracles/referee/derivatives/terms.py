"""One element of a derivative, as a weighted sum of derivatives of the op's elements."""

import cmath
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product
from typing import Self

from flint import acb, arb, ctx

from difffuzz.exact.differences import Move, Shift, scaled
from difffuzz.exact.number import Ball, Number, Unspecified
from difffuzz.exact.rounding import PRECISIONS, clamped
from difffuzz.judge.inputs import Input
from difffuzz.model.dtypes import FloatFormat, Shape, is_inexact, kind
from difffuzz.oracles.referee import conditioning
from difffuzz.oracles.referee.element import Element, Partial

# Up to so many real numbers are moved one by one, and more all at once.
FEW = 4
# Moves with random weights, to gauge what moving many numbers one by one would show.
PROBES = 4
_ASIDE = 5  # steps: far enough that a difference taken there does not reach back across the point


@dataclass(frozen=True, eq=False)
class Term:
    output: Shape  # the element of the op's result that it is a derivative of
    element: Element
    directions: tuple[Move, ...]
    weights: tuple[complex, ...]  # one for each direction
    cotangent: complex | None  # None where every mode is forward

    @cached_property
    def partial(self) -> Partial:
        return self.element.along(*self.directions)

    @property
    def value(self) -> Ball:
        derivative, weight = self.partial.truth.value, math.prod(self.weights)
        if self.cotangent is not None:
            derivative = (derivative * _ball(self.cotangent.conjugate())).real
        return derivative * _ball(weight)

    @cached_property
    def weight(self) -> float:
        return math.prod(map(abs, self._factors))

    @property
    def gain(self) -> float:
        """The most that the weights, applied in any order, can magnify a step on the way."""
        return math.prod(max(abs(factor), 1) for factor in self._factors)

    @property
    def count(self) -> int:
        """How many partial derivatives it adds up."""
        return math.prod(map(len, self.directions))

    @cached_property
    def size(self) -> Ball:
        """The sum of their sizes, unweighted. Random signs keep them from cancelling."""
        size = abs(self.partial.truth.value).upper()
        for seed in range(PROBES if self.count > 1 else 0):
            source = random.Random(seed)
            probe = self.element.along(*(_jumbled(each, source) for each in self.directions))
            size = size.max(abs(probe.truth.value).upper() * math.sqrt(self.count))
        return size

    @property
    def lower_orders(self) -> Iterator[Ball]:
        """What a library works out on its way to this derivative."""
        yield self.element.truth.value
        if len(self.directions) > 1:
            yield from (self.element.along(each).truth.value for each in self.directions)

    @property
    def natural_size(self) -> Ball:
        """Of what cancels where it is zero: the order beneath it, over the input if under 1."""
        size = arb(0)
        for last, *others in permutations(self.directions):
            moving = {shift.position for shift in last}
            parts = (x.value for x in self.element.inputs if x.position in moving)
            length = min(max(max(abs(x.real), abs(x.imag)) for x in parts), 1)
            below = self.element.along(*others) if others else self.element
            size = size.max(abs(below.truth.value) / length) if length else size
        value, *slopes = self.lower_orders
        if slopes and not value.contains(0):  # as in a norm, whose slopes are divided by it
            size = size.max(abs(math.prod(slopes) / value))
        return size

    def is_on_an_edge(self, variables: Sequence[range], limits: FloatFormat) -> bool:
        """Whether an input is not finite, or some variable cannot move and keep the value so."""
        if not all(map(units_of, self.element.inputs)):
            return True
        values = {given.position: given.value for given in self.element.inputs}
        units = self._units(variables)
        for (position, _, imaginary, _), sign in product(units[:FEW], (1, -1)):
            part = values[position].imag if imaginary else values[position].real
            move = scaled((conditioning.gap(position, part, imaginary, limits),), sign)
            try:
                if not self.element.moved(move).truth.is_finite:
                    return True
            except Unspecified:
                return True
        return False

    def kink(self, variables: Sequence[range]) -> Ball | None:
        """How far the slopes around the point are from their mean, as any variable moves."""
        own = [scaled(each, sign * _ASIDE) for each in set(self.directions) for sign in (1, -1)]
        # Each variable goes its own distance, so that tied numbers part.
        units = [x._replace(by=rank * _ASIDE) for rank, x in enumerate(self._units(variables), 1)]
        sides = [(unit, unit._replace(by=-unit.by)) for unit in units]
        joint = product(*sides) if len(units) <= FEW else zip(*sides, strict=True)
        return self.partial.kink(*own, *(joint if len(units) > 1 else ()))

    def conditioning_terms(
        self, limits: FloatFormat, ulps: int
    ) -> Iterator[conditioning.ConditioningTerm]:
        """The change as the inputs move a few ULP, unweighted."""
        movable = list(conditioning.movable(self.element))
        if len(movable) <= FEW:
            yield from conditioning.conditioning_terms(self.partial, limits, ulps)
            return
        gaps = tuple(
            conditioning.gap(position, value, imaginary, limits)
            for position, value, imaginary in movable
        )
        centre = clamped(self.partial.truth.value, limits)
        for seed in range(PROBES):
            moved = self.partial.moved(_jumbled(scaled(gaps, ulps), random.Random(seed)))
            yield conditioning.ConditioningTerm(
                abs(clamped(moved.truth.value, limits) - centre).upper(), False
            )

    def _units(self, variables: Sequence[range]) -> list[Shift]:
        inputs = {x.position: x for x in self.element.inputs if x.stored}.values()
        movable = (x for x in inputs if any(x.position in each for each in variables))
        return [unit for given in movable for unit in units_of(given)]

    @property
    def _factors(self) -> tuple[complex, ...]:
        return self.weights if self.cotangent is None else (*self.weights, self.cotangent)


@dataclass(frozen=True, eq=False)
class DerivativeElement:
    terms: tuple[Term, ...]
    read: tuple[Input, ...]  # by position: all that its terms read
    still: tuple[Element, ...] = ()  # that it is a derivative of too, but in which nothing can move
    is_left_out: bool = False  # it is by an element that a sparse operand does not store

    @property
    def inputs(self) -> Iterator[Input]:
        return iter(self.read)

    @cached_property
    def input_sizes(self) -> list[float]:
        """Of each finite part of each float."""
        inputs = (given.value for given in self.read if is_inexact(given.dtype))
        return [abs(part) for x in inputs for part in (x.real, x.imag) if math.isfinite(part)]

    @cached_property
    def outputs(self) -> list[Shape]:
        return list(dict.fromkeys(term.output for term in self.terms))

    @cached_property
    def truth(self) -> Number:
        """Raises Undecided where there is none."""
        if self.is_left_out:
            raise Unspecified("a sparse gradient may leave out what is not stored")
        if not all(x.truth.is_finite and all(map(units_of, x.inputs)) for x in self.still):
            raise Unspecified("there is no derivative at an infinity or NaN")
        with ctx.workprec(PRECISIONS[1]):
            total = sum((term.value for term in self.terms), arb(0))
            # What is left of terms that cancel is the error of their differences.
            noise = sum((abs(term.value) for term in self.terms), arb(0)) * 2.0**-76
            parts = (arb(0) if abs(x.mid()) < noise else x for x in (total.real, total.imag))
            return Number(acb(*parts) if isinstance(total, acb) else next(parts))

    def of(self, elements: Sequence[Element]) -> Self:
        """The same derivative of other elements, one for each of its outputs."""
        by_output = dict(zip(self.outputs, elements, strict=True))
        if all(term.element is by_output[term.output] for term in self.terms):
            return self
        terms = tuple(replace(term, element=by_output[term.output]) for term in self.terms)
        return replace(self, terms=terms)


def units_of(given: Input) -> list[Shift]:
    """A step of 1 in each of its parts. An infinity or a NaN stays where it is."""
    parts = (False, True) if kind(given.dtype) == "complex" else (False,)
    return [Shift(given.position, 1, part) for part in parts if cmath.isfinite(given.value)]


def _jumbled(move: Move, source: random.Random) -> Move:
    weights = (source.choice([1, -1]) * source.randrange(512, 1024) / 1024 for _ in move)
    return tuple(x._replace(by=x.by * weight) for x, weight in zip(move, weights, strict=True))


def _ball(number: complex) -> Ball:
    return acb(number) if number.imag else arb(number.real)
