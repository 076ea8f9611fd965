"""The exact elements of an op's result."""

import cmath
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NoReturn

from difffuzz.exact.number import Number, OutOfReach, Pole, SignedZero, Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import FUNCTION_ULPS
from difffuzz.judge.inputs import Input
from difffuzz.judge.oracle import Call, Comparison, ExpectedResult
from difffuzz.judge.result_dtype import expected_dtype
from difffuzz.model.dtypes import FULL_FLOATS, PyNumber, Shape, float_format, is_inexact
from difffuzz.model.outcome import Returned
from difffuzz.ops.api import Api
from difffuzz.ops.op import Accuracy, Formula
from difffuzz.ops.options import options_for
from difffuzz.oracles.referee.compare import ValueComparator
from difffuzz.oracles.referee.conditioning import condition_number
from difffuzz.oracles.referee.element import Element
from difffuzz.oracles.referee.expectation import Expectation, accumulator_for

TRUTH_DIGITS = 20


class ExactValues(ExpectedResult):
    """Each is worked out once, however many libraries and derivatives are judged."""

    def __init__(self, judge: CaseJudge, formula: Formula) -> None:
        super().__init__(judge)
        scale, keywords = self.op.scale, self.case.keywords
        self.cost = self.dependencies.inputs_per_element
        self._accuracy = judge.accuracy
        self._formula = partial(formula, **options_for(formula, keywords))
        self._scale = scale and partial(scale, **options_for(scale, keywords))
        self._elements: dict[Shape, Element] = {}
        self._rounded: dict[tuple[Shape, str], PyNumber | None] = {}

    def compare(self, call: Call) -> Comparison:
        return Comparison(partial(ValueComparator, self, call))

    def truth(self, at: Shape) -> Number:
        return self.element(at).truth

    def truth_text(self, at: Shape) -> str:
        try:
            truth = self.truth(at)
        except Undecided as reason:
            return reason.text
        if isinstance(truth, Pole):
            return "a pole: inf, -inf or nan"
        if isinstance(truth, SignedZero) or not truth.is_finite:
            return str(truth.plain if truth.is_finite else truth.value).strip("()")
        if not truth.is_complex and truth.value.is_integer() and abs(truth.value) <= 2**64:
            whole, dtype = int(truth.value.unique_fmpz()), self.case.dtype
            wrapped = whole if is_inexact(dtype) else round_to(truth, dtype)
            return str(whole) if wrapped == whole else f"{wrapped} (wrapped)"
        return str(truth.value.str(TRUTH_DIGITS, radius=False))

    def condition_number(self, at: Shape) -> float | None:
        return condition_number(self.element(at))

    def reads(self, at: Shape) -> Sequence[Input]:
        return list(self.element(at).inputs)

    def element(self, at: Shape) -> Element:
        if at not in self._elements:
            self._elements[at] = self._element(at)
        return self._elements[at]

    def expectation(self, api: Api, outcome: Returned, at: Shape) -> Expectation:
        dtype = outcome.dtype
        return Expectation(
            self.case,
            api,
            common=outcome.promoted if self.op.elementwise else None,
            expected_dtype=expected_dtype(self.op, api, self.case, outcome) or dtype,
            dtype=dtype,
            element=self.element(at),
            accuracy=self._accuracy,
            accumulator=accumulator_for(dtype),
        )

    def is_plainly_right(self, at: Shape, got: PyNumber, dtype: str) -> bool:
        """Most values are, and need no closer look. Zeros get one, for their signs."""
        if (at, dtype) not in self._rounded:
            try:
                self._rounded[at, dtype] = round_to(self.element(at).truth, dtype)
            except Undecided:
                self._rounded[at, dtype] = None
        want = self._rounded[at, dtype]
        if got == want:
            return bool(got or self.case.sparse_operands or isinstance(got, int))
        is_function = self._accuracy is Accuracy.FUNCTION and dtype in FULL_FLOATS
        if not (is_function and want and cmath.isfinite(want)):
            return False
        return abs(got - want) <= abs(want) * float_format(dtype).eps * FUNCTION_ULPS / 4

    def _element(self, at: Shape) -> Element:
        try:
            pieces = self.dependencies.pieces(at)
        except OutOfReach as reason:
            return Element(partial(_refuse, reason), ())
        given = self.dependencies.given(at)
        scale = self._scale and partial(self._scale, *given)
        element = Element(partial(self._formula, *given), pieces, scale_formula=scale)
        if self.op.finite_only and not all(cmath.isfinite(x.value) for x in element.inputs):
            problem = Unspecified("each algorithm makes something else of an inf or NaN")
            return replace(element, formula=partial(_refuse, problem))
        return element


def _refuse(reason: Undecided, *_: object) -> NoReturn:
    raise reason.with_traceback(None)
