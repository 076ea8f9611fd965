"""Holding one number to its exact value."""

import cmath
from typing import TYPE_CHECKING

from flint import arb

from difffuzz.exact.number import Number
from difffuzz.exact.rounding import round_to
from difffuzz.judge import special_values, traits
from difffuzz.judge.error import distance
from difffuzz.judge.oracle import Call, ConventionsUsed
from difffuzz.judge.severity import Classification, gross_error, is_small, lost_digits, ranged
from difffuzz.model.dtypes import FULL_PRECISION, PyNumber, Shape, float_format, is_inexact
from difffuzz.model.verdict import ZERO_SIGN
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee.conventions import conventions_of, first_explanation
from difffuzz.oracles.referee.expectation import Expectation, Expectations
from difffuzz.oracles.referee.tolerance import explains, printed_tolerance, tolerance

if TYPE_CHECKING:
    from difffuzz.oracles.referee.values import ExactValues

TYPICAL_EPS = 64  # of its ordinary outputs, in the tolerance of an op of many steps


class ValueComparator:
    def __init__(self, values: "ExactValues", call: Call, at: Shape) -> None:
        self._values, self._call, self._at = values, call, at

    @property
    def want(self) -> Number:
        return self._values.truth(self._at)

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        api, dtype = self._call.api, self._call.outcome.dtype
        if not api.domain and self._values.is_plainly_right(self._at, got, dtype):
            return ()

        def is_explained(expectations: Expectations) -> bool:
            return explains(expectations[0], got, with_conditioning=with_conditioning)

        return first_explanation([self._expectation], conventions_of(api), is_explained)

    def classify(self, got: PyNumber) -> Classification:
        op, expectation, truth = self._values.op, self._expectation, self.want
        dtype, inputs = expectation.dtype, list(expectation.element.inputs)
        of_inputs = traits.of_inputs(op, expectation.case, inputs)
        if special_values.has_wrong_sign(got, truth):
            return Classification(ZERO_SIGN, "precision", of_inputs)
        if is_inexact(dtype) and cmath.isfinite(got) and cmath.isfinite(round_to(truth, dtype)):
            error = distance(got, truth, float_format(dtype))
            if is_small(error, _ordinary_output(expectation), float_format(dtype)):
                is_function = expectation.accuracy is Accuracy.FUNCTION and not op.is_sparse
                slight = tolerance(expectation).error * traits.SLIGHT_FACTOR if is_function else 0
                return lost_digits(of_inputs, is_slight=error < slight)
        wrong = gross_error(got, truth, dtype, of_inputs)
        if expectation.accuracy is Accuracy.STEPS and dtype in FULL_PRECISION:
            return ranged(wrong, [abs(x.value.real) + abs(x.value.imag) for x in inputs], dtype)
        return wrong

    def printed_tolerance(self, got: PyNumber) -> float:
        return printed_tolerance(self._expectation, got)

    @property
    def _expectation(self) -> Expectation:
        return self._values.expectation(self._call.api, self._call.outcome, self._at)


def _ordinary_output(expectation: Expectation) -> arb:
    size = abs(expectation.element.truth.value)
    match expectation.accuracy:
        case Accuracy.EXACT | Accuracy.QUOTIENT:
            return size
        case Accuracy.FUNCTION:
            return size.max(arb(1))
        case Accuracy.PRODUCTS | Accuracy.SUMMATION:
            return expectation.element.magnitude.size
        case Accuracy.STEPS | Accuracy.NORMWISE:
            eps = float_format(expectation.dtype).eps
            return size.max(tolerance(expectation).error / (TYPICAL_EPS * eps))
