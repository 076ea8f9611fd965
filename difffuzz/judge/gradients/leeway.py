"""How far from the true derivative a sound one can be."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from flint import arb

from difffuzz.exact.number import Ball, Unspecified
from difffuzz.judge import scales
from difffuzz.judge.allowance import FLUSH_MARGIN, FUNCTION_ULPS
from difffuzz.judge.conditioning import SLACK_ULPS, Slack
from difffuzz.judge.element import Element
from difffuzz.judge.gradients.terms import Slope, Term
from difffuzz.model.dtypes import FloatFormat, float_format, is_inexact
from difffuzz.ops.op import Accuracy

# A derivative is a chain of ops. In a half type each of them rounds, which inside one op none does.
HALF_ULPS = 8
SECOND_ORDER_FACTOR = 4
# A step in that chain can be this much larger or smaller than its ends, and so leave the normal
# numbers. float16 has too few of them for that margin, and XLA does not flush the others.
RANGE_MARGIN = 1024
# Near a root of a derivative, the terms of its formula cancel, and each has a function's error.
WIDE_SLACK_ULPS = 64
# The derivative of an op of many steps has more steps than its value.
BACKWARD_FACTOR = 4


class Leeway:
    def __init__(
        self, order: int, accuracy: Accuracy, dtypes: Sequence[str], variables: Sequence[range]
    ) -> None:
        """The call passes through `dtypes`, and `variables` are the positions that may move."""
        self._order, self._variables = order, variables
        self._accuracy = accuracy
        self._coarsest = min(filter(is_inexact, dtypes), key=lambda x: float_format(x).digits)
        self._value_errors: dict[Element, Ball] = {}
        self.limits = limits = _narrowest([float_format(x) for x in dtypes if is_inexact(x)])
        # A sum of products has no kinks, and needs no slack.
        self.is_curved = accuracy not in (Accuracy.PRODUCTS, Accuracy.SUMMATION)
        ulps = HALF_ULPS if limits.is_half else FUNCTION_ULPS
        self.share = ulps * limits.eps * SECOND_ORDER_FACTOR ** (order - 1)  # of each term
        self._margin = FLUSH_MARGIN if limits.largest < 2**16 else RANGE_MARGIN

    def rounding(self, slope: Slope) -> Ball:
        tiny, error = self.limits.tiny, arb(0)
        share = self.share + sum(term.count for term in slope.terms) * self.limits.eps
        for term in slope.terms:
            # It may be worked out from a lower order that has underflowed.
            is_lost = any(0 < abs(each) < tiny for each in term.lower_orders)
            error += term.size * term.weight * (share + is_lost)
            error += arb(tiny) * self._margin * term.gain * term.count
            if term.size < tiny:  # a zero has no digits to lose
                error += term.natural_size * term.weight * share
            if self._accuracy in (Accuracy.STEPS, Accuracy.NORMWISE):
                error += self._carried_error(term) * term.weight
        return error

    def slacks(self, slope: Slope) -> Iterator[Slack]:
        """At a kink, the slopes on its sides. Elsewhere, those a few ULP from the input."""
        ulps = SLACK_ULPS if self.limits.is_half else WIDE_SLACK_ULPS
        for term in slope.terms if self.is_curved else ():
            spread = term.kink(self._variables)
            for slack in (
                term.slacks(self.limits, ulps) if spread is None else [Slack(spread, False)]
            ):
                yield slack._replace(change=slack.change * term.weight)

    def has_kink(self, slope: Slope) -> bool:
        return self.is_curved and any(x.kink(self._variables) is not None for x in slope.terms)

    def may_overflow(self, slope: Slope) -> bool:
        reach = sum((term.size * term.gain for term in slope.terms), arb(0))
        for term in slope.terms:
            for each in term.lower_orders:
                reach = reach.max(abs(each) * term.gain)
        gain = max((term.gain for term in slope.terms), default=1)
        # Masks of the largest float are so common that a first derivative has to bear them.
        margin = self._margin if self._order > 1 else 1
        largest = self.limits.largest
        is_input_too_large = max(slope.input_sizes, default=0) * gain * margin > largest
        return is_input_too_large or not reach * self._margin < largest

    def is_near_subnormals(self, slope: Slope) -> bool:
        return any(0 < size < self.limits.tiny * self._margin for size in slope.input_sizes)

    def is_flat_on_an_edge(self, slope: Slope) -> bool:
        """As x / inf is, or 0 * log(y) for a negative y."""
        is_flat = all(term.size < self.limits.tiny for term in slope.terms)
        return is_flat and any(x.is_on_an_edge(self._variables, self.limits) for x in slope.terms)

    def check_range(self, slope: Slope) -> None:
        """The backward formula of an op of many steps has high powers of its inputs."""
        if self._accuracy in (Accuracy.STEPS, Accuracy.NORMWISE):
            most = self.limits.largest ** (1 / (2 * self._order + 2))
            if any(size and not 1 / most < size < most for size in slope.input_sizes):
                raise Unspecified("a step toward the derivative may leave the dtype's range")

    def _carried_error(self, term: Term) -> Ball:
        """What the value may be off by, over the length in which it changes, for each order."""
        error = self._value_error(term.element) * math.sqrt(term.count)
        for direction in term.directions:
            error *= BACKWARD_FACTOR / self._length(term.element, direction[0].position)
        return error

    def _value_error(self, element: Element) -> Ball:
        if self._accuracy is Accuracy.NORMWISE:
            return scales.normwise_error(element, self.limits)
        if element not in self._value_errors:
            rounding = scales.rounding_in(self._coarsest, flushes=True)
            error = scales.stepwise_error(element, rounding)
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


def _narrowest(formats: Sequence[FloatFormat]) -> FloatFormat:
    coarsest = min(formats, key=lambda each: each.digits)
    shortest = min(formats, key=lambda each: each.largest)
    return replace(shortest, digits=coarsest.digits, eps=coarsest.eps)
