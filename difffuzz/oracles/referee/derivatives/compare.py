"""Holding one element of a derivative to its exact value."""

import cmath
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from flint import arb, ctx

from difffuzz.exact.number import Number, Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS
from difffuzz.judge import traits
from difffuzz.judge.error import as_printed, distance
from difffuzz.judge.oracle import ConventionsUsed
from difffuzz.judge.severity import Classification, gross_error, is_small, lost_digits, ranged
from difffuzz.model.case import Case
from difffuzz.model.dtypes import PyNumber, float_format
from difffuzz.ops.op import Op
from difffuzz.oracles.referee.conditioning import absorbs
from difffuzz.oracles.referee.conventions import Convention, first_explanation
from difffuzz.oracles.referee.derivatives.terms import DerivativeElement
from difffuzz.oracles.referee.derivatives.tolerance import DerivativeTolerance
from difffuzz.oracles.referee.expectation import Expectations

MASKED = "masked gradient"


@dataclass(frozen=True)
class DerivativeComparator:
    op: Op
    case: Case
    dtype: str
    conventions: Sequence[Convention]
    tolerance: DerivativeTolerance
    is_masked: bool  # the op's result is sparse, so its zeros may have no place for a derivative
    derivative: DerivativeElement
    expectations: Expectations  # about the values that it is a derivative of

    @property
    def want(self) -> Number:
        return self.derivative.truth

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        def is_explained(expectations: Expectations) -> bool:
            derivative = self.derivative.of([expectation.element for expectation in expectations])
            return self._explains(derivative, got, with_conditioning)

        names = first_explanation(self.expectations, self.conventions, is_explained)
        if names is not None:
            return names
        if self.is_masked:
            stored = tuple(x for x in self.derivative.terms if not x.element.truth.is_zero)
            if self._explains(replace(self.derivative, terms=stored), got, with_conditioning):
                return (MASKED,)
        if self.tolerance.is_curved and not self.derivative.read:
            raise Unspecified("a value of no inputs, such as an empty norm, has no derivative")
        self.tolerance.check_range(self.derivative)
        if self.tolerance.is_near_subnormals(self.derivative):
            raise Unspecified("no library promises a derivative at or near a subnormal number")
        if self.tolerance.is_flat_on_an_edge(self.derivative):
            raise Unspecified("the function is constant only along the edge of its domain")
        return None

    def classify(self, got: PyNumber) -> Classification:
        derivative, tolerance = self.derivative, self.tolerance
        of_inputs = traits.of_inputs(self.op, self.case, derivative.inputs)
        if cmath.isfinite(got):
            error = distance(got, derivative.truth, float_format(self.dtype))
            least = arb(1 if tolerance.is_curved else 0)
            ordinary = sum((x.size.max(least) * x.weight for x in derivative.terms), arb(0))
            if is_small(error, ordinary, tolerance.limits):
                is_slight = (
                    tolerance.is_curved
                    and error < tolerance.rounding(derivative) * traits.SLIGHT_FACTOR
                )
                return lost_digits(of_inputs, is_slight=is_slight)
        wrong = gross_error(got, derivative.truth, self.dtype, of_inputs)
        # Where a gradient squares its input, a second derivative has the fourth power.
        return ranged(wrong, derivative.input_sizes, self.dtype) if self.case.order > 1 else wrong

    def printed_tolerance(self, got: PyNumber) -> float:
        with ctx.workprec(PRECISIONS[0]):
            allowed = self.tolerance.rounding(self.derivative)
            with suppress(Undecided):  # a NaN is wrong even where no number could be called so
                terms = self.tolerance.conditioning_terms(self.derivative)
                allowed += sum(term.change for term in terms)
            return as_printed(allowed, self.derivative.truth, self.dtype, got)

    def _explains(
        self, derivative: DerivativeElement, got: PyNumber, with_conditioning: bool
    ) -> bool:
        truth, tolerance = derivative.truth, self.tolerance
        with ctx.workprec(PRECISIONS[0]):
            if not cmath.isfinite(got):
                tolerance.rounding(derivative)  # it raises if the op is too ill conditioned
                return tolerance.may_overflow(derivative) or (
                    with_conditioning and self._may_be_anything(derivative)
                )
            error = distance(got, truth, float_format(self.dtype))
            # Most are this close, and need none of the work below.
            if error <= abs(truth.value) * tolerance.share + tolerance.limits.tiny:
                return True
            if not (excess := error - tolerance.rounding(derivative)) > 0:
                return True
            if tolerance.may_overflow(derivative):
                raise Unspecified("the derivative, or a step toward it, may overflow the dtype")
            return with_conditioning and absorbs(tolerance.conditioning_terms(derivative), excess)

    def _may_be_anything(self, derivative: DerivativeElement) -> bool:
        """Whether inf or NaN will do, as it does at a kink."""
        if self.tolerance.has_kink(derivative):
            return True
        terms = self.tolerance.conditioning_terms(derivative)
        if any(term.change > self.tolerance.limits.largest / 2 for term in terms):
            raise Undecided("the derivative overflows within a few ULP of the input")
        return False
