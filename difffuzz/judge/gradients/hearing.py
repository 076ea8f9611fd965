"""Exact arithmetic rules on one element of a derivative."""

import cmath
from contextlib import suppress
from dataclasses import dataclass, replace

from flint import arb, ctx

from difffuzz.exact.number import Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS
from difffuzz.judge import referee, traits
from difffuzz.judge.allowance import as_printed, distance
from difffuzz.judge.conditioning import absorbs
from difffuzz.judge.conventions import CONVENTIONS
from difffuzz.judge.gradients.leeway import Leeway
from difffuzz.judge.gradients.terms import Slope
from difffuzz.judge.referee import Excuses, Reading, Wrong
from difffuzz.model.case import Case
from difffuzz.model.dtypes import PyNumber, float_format
from difffuzz.ops.op import Op

MASKED = "masked gradient"
_CONVENTIONS = [each for each in CONVENTIONS if each.covers_derivatives]


@dataclass(frozen=True)
class SlopeHearing:
    op: Op
    case: Case
    dtype: str
    leeway: Leeway
    is_masked: bool  # the op's result is sparse, so its zeros may have no place for a derivative
    slope: Slope
    questions: Reading  # about the values that it is a derivative of

    def excuses(self, got: PyNumber, *, with_slack: bool = True) -> Excuses | None:
        def is_explained(reading: Reading) -> bool:
            slope = self.slope.of([question.element for question in reading])
            return self._explains(slope, got, with_slack)

        if (names := referee.first_excuses(self.questions, _CONVENTIONS, is_explained)) is not None:
            return names
        if self.is_masked:
            stored = tuple(x for x in self.slope.terms if not x.element.truth.is_zero)
            if self._explains(replace(self.slope, terms=stored), got, with_slack):
                return (MASKED,)
        if self.leeway.is_curved and not self.slope.read:
            raise Unspecified("a value of no inputs, such as an empty norm, has no derivative")
        self.leeway.check_range(self.slope)
        if self.leeway.is_near_subnormals(self.slope):
            raise Unspecified("no library promises a derivative at or near a subnormal number")
        if self.leeway.is_flat_on_an_edge(self.slope):
            raise Unspecified("the function is constant only along the edge of its domain")
        return None

    def classify(self, got: PyNumber) -> Wrong:
        slope, leeway = self.slope, self.leeway
        of_inputs = traits.of_inputs(self.op, self.case, slope.inputs)
        if cmath.isfinite(got):
            error = distance(got, slope.truth, float_format(self.dtype))
            least = arb(1 if leeway.is_curved else 0)
            ordinary = sum((x.size.max(least) * x.weight for x in slope.terms), arb(0))
            if referee.is_small(error, ordinary, leeway.limits):
                is_slight = (
                    leeway.is_curved and error < leeway.rounding(slope) * traits.SLIGHT_FACTOR
                )
                return referee.lost_digits(of_inputs, is_slight=is_slight)
        wrong = referee.gross_error(got, slope.truth, self.dtype, of_inputs)
        # Where a gradient squares its input, a second derivative has the fourth power.
        return (
            referee.ranged(wrong, slope.input_sizes, self.dtype) if self.case.order > 1 else wrong
        )

    def tolerance(self, got: PyNumber) -> float:
        with ctx.workprec(PRECISIONS[0]):
            allowed = self.leeway.rounding(self.slope)
            with suppress(Undecided):  # a NaN is wrong even where no number could be called so
                allowed += sum(slack.change for slack in self.leeway.slacks(self.slope))
            return as_printed(allowed, self.slope.truth, self.dtype, got)

    def _explains(self, slope: Slope, got: PyNumber, with_slack: bool) -> bool:
        truth, leeway = slope.truth, self.leeway
        with ctx.workprec(PRECISIONS[0]):
            if not cmath.isfinite(got):
                leeway.rounding(slope)  # it raises where the op is too ill conditioned to judge
                return leeway.may_overflow(slope) or (with_slack and self._may_be_anything(slope))
            error = distance(got, truth, float_format(self.dtype))
            # Most are this close, and need none of the work below.
            if error <= abs(truth.value) * leeway.share + leeway.limits.tiny:
                return True
            if not (excess := error - leeway.rounding(slope)) > 0:
                return True
            if leeway.may_overflow(slope):
                raise Unspecified("the derivative, or a step toward it, may overflow the dtype")
            return with_slack and absorbs(leeway.slacks(slope), excess)

    def _may_be_anything(self, slope: Slope) -> bool:
        """Whether inf or NaN will do, as it does at a kink."""
        if self.leeway.has_kink(slope):
            return True
        if any(x.change > self.leeway.limits.largest / 2 for x in self.leeway.slacks(slope)):
            raise Undecided("the derivative overflows within a few ULP of the input")
        return False
