"""How far from the true derivative a sound one can be."""

import cmath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from flint import arb, ctx

from difffuzz.exact.number import Ball, Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS
from difffuzz.judge import referee, traits
from difffuzz.judge.allowance import FLUSH_MARGIN, FUNCTION_ULPS, as_printed, distance
from difffuzz.judge.conditioning import Slack
from difffuzz.judge.conventions import CONVENTIONS
from difffuzz.judge.gradients.terms import Slope, Term
from difffuzz.judge.referee import Excuses, Reading, Wrong
from difffuzz.model.case import Case
from difffuzz.model.dtypes import FloatFormat, PyNumber, float_format, is_inexact
from difffuzz.ops.op import Accuracy, Op

# A derivative is a chain of ops. In a half type each of them rounds, which inside one op none does.
HALF_ULPS = 8
SECOND_ORDER_FACTOR = 4
# A step in that chain can be this much larger or smaller than its ends, and so leave the normal
# numbers. float16 has too few of them for that margin, and XLA does not flush the others.
RANGE_MARGIN = 1024
MASKED = "masked gradient"

_CONVENTIONS = [each for each in CONVENTIONS if each.covers_derivatives]


@dataclass(frozen=True)
class SlopeHearing:
    op: Op
    case: Case
    slope: Slope
    questions: Reading  # about the values that it is a derivative of
    dtype: str
    formats: Sequence[FloatFormat]  # that it may pass through
    variables: Sequence[range]  # the positions of the inputs that can be differentiated by
    is_masked: bool  # the op's result is sparse, so its zeros may have no place for a derivative

    def excuses(self, got: PyNumber, *, with_slack: bool = True) -> Excuses | None:
        def is_explained(reading: Reading) -> bool:
            slope = self.slope.of([question.element for question in reading])
            return self._explains(slope, got, with_slack)

        names = referee.first_excuses(self.questions, _CONVENTIONS, is_explained)
        if names is None and self.is_masked:
            stored = tuple(x for x in self.slope.terms if not x.element.truth.is_zero)
            if self._explains(replace(self.slope, terms=stored), got, with_slack):
                return (MASKED,)
        if names is None and self._is_near_subnormals:
            raise Unspecified("no library promises a derivative at or near a subnormal number")
        if names is None and self._is_flat_on_an_edge:
            raise Unspecified("the function is constant only along the edge of its domain")
        return names

    def classify(self, got: PyNumber) -> Wrong:
        slope = self.slope
        of_inputs = traits.of_inputs(self.op, self.case, slope.inputs)
        if cmath.isfinite(got):
            error = distance(got, slope.truth, float_format(self.dtype))
            floor = arb(self._is_curved)
            ordinary = sum((x.size.max(floor) * x.weight for x in slope.terms), arb(0))
            if referee.is_small(error, ordinary, self._limits):
                is_slight = self._is_curved and error < self._rounding(slope) * traits.SLIGHT_FACTOR
                return referee.lost_digits(of_inputs, is_slight=is_slight)
        wrong = referee.gross_error(got, slope.truth, self.dtype, of_inputs)
        # Where a gradient squares its input, a second derivative has the fourth power.
        low, high = (end**0.5 for end in traits.ordinary_range(self.dtype))
        is_extreme = any(size and not low <= size <= high for size in self._input_sizes)
        return replace(wrong, severity="range") if is_extreme and self.case.order > 1 else wrong

    def tolerance(self, got: PyNumber) -> float:
        with ctx.workprec(PRECISIONS[0]):
            allowed = self._rounding(self.slope)
            with suppress(Undecided):  # a NaN is wrong even where no number could be called so
                allowed += sum(slack.change for slack in self._slacks(self.slope))
            return as_printed(allowed, self.slope.truth, self.dtype, got)

    def _explains(self, slope: Slope, got: PyNumber, with_slack: bool) -> bool:
        truth = slope.truth
        with ctx.workprec(PRECISIONS[0]):
            error = distance(got, truth, float_format(self.dtype)) if cmath.isfinite(got) else None
            # Most are this close, and need none of the work below.
            if error is not None and error <= abs(truth.value) * self._share + self._limits.tiny:
                return True
            if self._may_overflow(slope):
                if error is None or not error > self._rounding(slope):
                    return True
                raise Unspecified("the derivative, or a step toward it, may overflow the dtype")
            if error is None:
                return with_slack and self._excuses_any_result(slope)
            excess = error - self._rounding(slope)
            return not excess > 0 or (with_slack and self._is_within_slack(slope, excess))

    def _rounding(self, slope: Slope) -> Ball:
        limits, terms = self._limits, slope.terms
        share = self._share + sum(term.count for term in terms) * limits.eps
        error = arb(0)
        for term in terms:
            # It may be worked out from a value that has underflowed.
            is_lost = any(0 < abs(each) < limits.tiny for each in term.lower_orders)
            error += term.size * term.weight * (share + is_lost)
            error += arb(limits.tiny) * self._margin * term.gain * term.count
            if term.size < limits.tiny:  # a zero has no digits to lose
                error += term.natural_size * term.weight * share
        return error

    def _may_overflow(self, slope: Slope) -> bool:
        reach = sum((term.size * term.gain for term in slope.terms), arb(0))
        for term in slope.terms:
            for each in term.lower_orders:
                reach = reach.max(abs(each) * term.gain)
        # A mask of the largest float is common enough that a first derivative has to bear it.
        gain = max((term.gain for term in slope.terms), default=1) * self._margin ** (
            self.case.order - 1
        )
        is_input_too_large = max(self._input_sizes, default=0) * gain > self._limits.largest
        return is_input_too_large or not reach * self._margin < self._limits.largest

    def _excuses_any_result(self, slope: Slope) -> bool:
        """Whether inf or NaN will do, as it does at a kink."""
        if any(self._kink(term) is not None for term in slope.terms):
            return True
        if any(slack.change > self._limits.largest / 2 for slack in self._slacks(slope)):
            raise Undecided("the derivative overflows within a few ULP of the input")
        return False

    def _is_within_slack(self, slope: Slope, excess: Ball) -> bool:
        oscillates = False
        for slack in self._slacks(slope):
            excess, oscillates = excess - slack.change, oscillates or slack.oscillates
            if not excess > 0:
                return True
        if oscillates:
            raise Undecided("the derivative oscillates within a few ULP of the input")
        return False

    def _kink(self, term: Term) -> Ball | None:
        return term.kink(self.variables) if self._is_curved else None

    def _slacks(self, slope: Slope) -> Iterator[Slack]:
        """At a kink, the slopes on its sides. Elsewhere, those a few ULP from the input."""
        for term in slope.terms if self._is_curved else ():
            spread = self._kink(term)
            for slack in term.slacks(self._limits) if spread is None else [Slack(spread, False)]:
                yield slack._replace(change=slack.change * term.weight)

    @property
    def _is_curved(self) -> bool:
        """Whether it is anything but a sum of products, which has no kinks and needs no slack."""
        return self.op.accuracy_on(self.case) not in (Accuracy.PRODUCTS, Accuracy.SUMMATION)

    @property
    def _limits(self) -> FloatFormat:
        return self.formats[0] if len(set(self.formats)) == 1 else _narrowest(self.formats)

    @property
    def _share(self) -> float:
        """Of each term, that rounding explains."""
        ulps = HALF_ULPS if self._limits.is_half else FUNCTION_ULPS
        return ulps * self._limits.eps * (SECOND_ORDER_FACTOR if self.case.order > 1 else 1)

    @property
    def _margin(self) -> int:
        return FLUSH_MARGIN if self._limits.largest < 2**16 else RANGE_MARGIN

    @property
    def _is_flat_on_an_edge(self) -> bool:
        """As x / inf is, or 0 * log(y) for a negative y."""
        limits = self._limits
        is_flat = all(term.size < limits.tiny for term in self.slope.terms)
        return is_flat and any(x.is_on_an_edge(self.variables, limits) for x in self.slope.terms)

    @property
    def _is_near_subnormals(self) -> bool:
        return any(0 < size < self._limits.tiny * self._margin for size in self._input_sizes)

    @property
    def _input_sizes(self) -> list[float]:
        """Of each finite part."""
        inputs = (given.value for given in self.slope.inputs if is_inexact(given.dtype))
        return [abs(part) for x in inputs for part in (x.real, x.imag) if cmath.isfinite(part)]


def _narrowest(formats: Sequence[FloatFormat]) -> FloatFormat:
    coarsest = min(formats, key=lambda each: each.digits)
    shortest = min(formats, key=lambda each: each.largest)
    return replace(shortest, digits=coarsest.digits, eps=coarsest.eps)
