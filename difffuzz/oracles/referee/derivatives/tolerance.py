"""How far from the true derivative a sound one can be."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flint import arb

from difffuzz.exact.number import Ball, Undecided, Unspecified
from difffuzz.judge.error import FLUSH_MARGIN, FUNCTION_ULPS
from difffuzz.judge.inputs import Input
from difffuzz.model.dtypes import float_format, is_inexact, narrowest_format
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee import error_bounds
from difffuzz.oracles.referee.conditioning import INPUT_ULPS, ConditioningTerm
from difffuzz.oracles.referee.derivatives.terms import DerivativeElement, Term
from difffuzz.oracles.referee.element import Element

# A derivative is a chain of ops. In a half type each of them rounds, which inside one op none does.
HALF_ULPS = 8
SECOND_ORDER_FACTOR = 4
# A step in that chain can be this much larger or smaller than its ends, and so leave the normal
# numbers. float16 has too few of them for that margin, and XLA does not flush the others.
CHAIN_MARGIN = 1024
# Near a root of a derivative, the terms of its formula cancel, and each has a function's error.
WIDE_INPUT_ULPS = 64
# The derivative of an op of many steps has more steps than its value.
BACKWARD_FACTOR = 4


class DerivativeTolerance:
    def __init__(
        self, order: int, accuracy: Accuracy, dtypes: Sequence[str], variables: Sequence[range]
    ) -> None:
        """The call passes through `dtypes`, and `variables` are the positions that may move."""
        self._order, self._variables = order, variables
        self._accuracy = accuracy
        self._coarsest = min(filter(is_inexact, dtypes), key=lambda x: float_format(x).digits)
        self._value_errors: dict[Element, Ball] = {}
        self.limits = limits = narrowest_format(dtypes)
        # A sum of products has no kinks, and needs no term for its conditioning.
        self.is_curved = accuracy not in (Accuracy.PRODUCTS, Accuracy.SUMMATION)
        ulps = HALF_ULPS if limits.is_half else FUNCTION_ULPS
        self.share = ulps * limits.eps * SECOND_ORDER_FACTOR ** (order - 1)  # of each term
        self._margin = FLUSH_MARGIN if limits.largest < 2**16 else CHAIN_MARGIN

    def rounding(self, derivative: DerivativeElement) -> Ball:
        tiny, error = self.limits.tiny, arb(0)
        share = self.share + sum(term.count for term in derivative.terms) * self.limits.eps
        for term in derivative.terms:
            # It may be worked out from a lower order that has underflowed.
            is_lost = any(0 < abs(each) < tiny for each in term.lower_orders)
            error += term.size * term.weight * (share + is_lost)
            error += arb(tiny) * self._margin * term.gain * term.count
            if term.size < tiny:  # a zero has no digits to lose
                error += term.natural_size * term.weight * share
            if self._accuracy in (Accuracy.STEPS, Accuracy.NORMWISE):
                error += self._carried_error(term) * term.weight
        return error

    def conditioning_terms(self, derivative: DerivativeElement) -> Iterator[ConditioningTerm]:
        """At a kink, the slopes on its sides. Elsewhere, those a few ULP from the input."""
        ulps = INPUT_ULPS if self.limits.is_half else WIDE_INPUT_ULPS
        for term in derivative.terms if self.is_curved else ():
            spread = term.kink(self._variables)
            for each in (
                term.conditioning_terms(self.limits, ulps)
                if spread is None
                else [ConditioningTerm(spread, False)]
            ):
                yield each._replace(change=each.change * term.weight)

    def has_kink(self, derivative: DerivativeElement) -> bool:
        return self.is_curved and any(x.kink(self._variables) is not None for x in derivative.terms)

    def may_overflow(self, derivative: DerivativeElement) -> bool:
        reach = sum((term.size * term.gain for term in derivative.terms), arb(0))
        for term in derivative.terms:
            for each in term.lower_orders:
                reach = reach.max(abs(each) * term.gain)
        gain = max((term.gain for term in derivative.terms), default=1)
        # Masks of the largest float are so common that a first derivative has to bear them.
        margin = self._margin if self._order > 1 else 1
        largest = self.limits.largest
        is_input_too_large = max(derivative.input_sizes, default=0) * gain * margin > largest
        return is_input_too_large or not reach * self._margin < largest

    def is_near_subnormals(self, derivative: DerivativeElement) -> bool:
        return any(0 < size < self.limits.tiny * self._margin for size in derivative.input_sizes)

    def is_flat_on_an_edge(self, derivative: DerivativeElement) -> bool:
        """As x / inf is, or 0 * log(y) for a negative y."""
        is_flat = all(term.size < self.limits.tiny for term in derivative.terms)
        return is_flat and any(
            x.is_on_an_edge(self._variables, self.limits) for x in derivative.terms
        )

    def check_range(self, derivative: DerivativeElement) -> None:
        """The backward formula of an op of many steps has high powers of its inputs."""
        if self._accuracy in (Accuracy.STEPS, Accuracy.NORMWISE):
            most = self.limits.largest ** (1 / (2 * self._order + 2))
            if any(size and not 1 / most < size < most for size in derivative.input_sizes):
                raise Unspecified("a step toward the derivative may leave the dtype's range")

    def _carried_error(self, term: Term) -> Ball:
        """What the value may be off by, over the length in which it changes, for each order."""
        error = self._value_error(term.element).max(self._error_off_zero(term))
        error *= math.sqrt(term.count)
        for direction in term.directions:
            error *= BACKWARD_FACTOR / self._length(term.element, direction[0].position)
        return error

    def _error_off_zero(self, term: Term) -> Ball:
        """A factor of zero makes the value exact, and leaves its derivative by that factor not."""
        element, varied = term.element, {direction[0].position for direction in term.directions}
        is_zero = not any(x.value for x in element.inputs if x.position in varied)
        if not is_zero or self._accuracy is not Accuracy.STEPS:
            return arb(0)

        def off_zero(x: Input) -> Input:
            is_varied = x.position in varied
            return replace(x, parts=(float(self._length(element, x.position)),)) if is_varied else x

        try:
            return self._value_error(element.reread(off_zero))
        except Undecided:
            return arb(0)

    def _value_error(self, element: Element) -> Ball:
        if self._accuracy is Accuracy.NORMWISE:
            return error_bounds.normwise_error(element, self.limits)
        if element not in self._value_errors:
            rounding = error_bounds.rounding_in(self._coarsest, flushes=True)
            error = error_bounds.stepwise_error(element, rounding)
            if rounding.left_range:
                raise Unspecified("a step of the value may overflow")
            self._value_errors[element] = error
        return self._value_errors[element]

    def _length(self, element: Element, position: int) -> Ball:
        if self._accuracy is Accuracy.NORMWISE:
            if element.scale.length.is_zero():
                raise Unspecified("the factors have no derivative here, or nearly none")
            return element.scale.length
        span = next(each for each in self._variables if position in each)
        numbers = [x.value for x in element.inputs if x.position in span]
        # What is measured from the mean changes over the spread, however far off the mean lies.
        spread = max(abs(x - numbers[0]) for x in numbers)
        return arb(min(max(map(abs, numbers)) or 1, spread or 1, 1))
