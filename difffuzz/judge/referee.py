"""Exact arithmetic rules on one element."""

import cmath
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Protocol

from flint import arb

from difffuzz.exact.number import Ball, Number, Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge import special_values, traits
from difffuzz.judge.allowance import allowance, distance, explains, tolerance
from difffuzz.judge.conventions import CONVENTIONS, Convention
from difffuzz.judge.question import Question
from difffuzz.model.dtypes import FULL_PRECISION, FloatFormat, PyNumber, float_format, is_inexact
from difffuzz.model.verdict import ZERO_SIGN, Severity
from difffuzz.ops.op import Accuracy, Op

# An error below this share of the op's ordinary outputs is lost digits, not a wrong answer.
SMALL_SHARE = 1e-3
SMALL_ULPS = 16  # half types have hardly that many digits to lose
TYPICAL_EPS = 64  # of its ordinary outputs, in the allowance of an op of many steps

Excuses = tuple[str, ...]  # names of conventions
Reading = Sequence[Question]  # a value has one, and a derivative one for each value that it is of


@dataclass(frozen=True)
class Wrong:
    symptom: str
    severity: Severity
    traits: frozenset[str]  # of the inputs to this element


class Hearing(Protocol):
    """The referee, on one number that one API gave."""

    def excuses(self, got: PyNumber, *, with_slack: bool = True) -> Excuses | None:
        """The conventions that `got` needs to be right: mostly none. None if it is wrong anyway.

        Raises Undecided if it may be right on a reading that has no exact value.
        """

    def classify(self, got: PyNumber) -> Wrong:
        """How a wrong number is wrong."""

    def tolerance(self, got: PyNumber) -> float:
        """How far from the truth, as a report prints it, a sound result can be."""


@dataclass(frozen=True)
class ValueHearing:
    op: Op
    question: Question

    def excuses(self, got: PyNumber, *, with_slack: bool = True) -> Excuses | None:
        def is_explained(reading: Reading) -> bool:
            return explains(reading[0], got, with_slack=with_slack)

        return first_excuses([self.question], CONVENTIONS, is_explained)

    def classify(self, got: PyNumber) -> Wrong:
        op, question, truth = self.op, self.question, self.question.element.truth
        want = round_to(truth, question.dtype)
        of_inputs = traits.of_inputs(op, question.case, question.element.inputs)
        if special_values.has_wrong_sign(got, truth):
            return Wrong(ZERO_SIGN, "precision", of_inputs)
        if is_inexact(question.dtype) and cmath.isfinite(got) and cmath.isfinite(want):
            limits = float_format(question.dtype)
            if is_small(error := distance(got, truth, limits), _ordinary_output(question), limits):
                is_function = question.accuracy is Accuracy.FUNCTION and not op.is_sparse
                is_slight = is_function and error < allowance(question).error * traits.SLIGHT_FACTOR
                return lost_digits(of_inputs, is_slight=is_slight)
        wrong = gross_error(got, truth, question.dtype, of_inputs)
        if question.accuracy is Accuracy.STEPS and question.dtype in FULL_PRECISION:
            sizes = [abs(x.value.real) + abs(x.value.imag) for x in question.element.inputs]
            return ranged(wrong, sizes, question.dtype)
        return wrong

    def tolerance(self, got: PyNumber) -> float:
        return tolerance(self.question, got)


def first_excuses(
    asked: Reading, conventions: Iterable[Convention], is_explained: Callable[[Reading], bool]
) -> Excuses | None:
    """As `Hearing.excuses` has it."""
    for each in asked:
        if (domain := each.api.domain) and not domain(*(x.value for x in each.element.inputs)):
            raise Unspecified("outside the domain that this API documents")
    doubt: Undecided | None = None
    for reading, names in _readings(asked, conventions):
        try:
            if is_explained(reading):
                return names
        except Undecided as undecided:
            doubt = undecided
    if doubt:
        raise doubt
    return None


def is_small(error: Ball, ordinary_output: Ball, limits: FloatFormat) -> bool:
    return bool(error < max(SMALL_SHARE, SMALL_ULPS * limits.eps) * ordinary_output)


def lost_digits(of_inputs: frozenset[str], *, is_slight: bool) -> Wrong:
    return Wrong("inaccurate", "precision", of_inputs | {traits.SLIGHT} if is_slight else of_inputs)


def gross_error(got: PyNumber, truth: Number, dtype: str, of_inputs: frozenset[str]) -> Wrong:
    want = round_to(truth, dtype)
    symptom = "nan" if got != got else "wrong number" if cmath.isfinite(got) else "inf"
    size = max(abs(want.real), abs(want.imag))
    overflowed = not cmath.isfinite(got) and traits.ordinary_range(dtype)[1] < size
    is_extreme = of_inputs & {"huge", "tiny"} or (overflowed and cmath.isfinite(want))
    return Wrong(symptom, "range" if is_extreme else "wrong", of_inputs)


def ranged(wrong: Wrong, input_sizes: Iterable[float], dtype: str) -> Wrong:
    """For a result with high powers in it: an input is extreme if its fourth power does not fit."""
    low, high = (end**0.5 for end in traits.ordinary_range(dtype))
    is_extreme = any(0 < size < low or high < size < math.inf for size in input_sizes)
    return replace(wrong, severity="range") if is_extreme else wrong


def _readings(
    asked: Reading, conventions: Iterable[Convention]
) -> Iterator[tuple[Reading, Excuses]]:
    """The questions as asked, then as each combination of conventions amends them."""
    readings: list[tuple[Reading, Excuses]] = [(asked, ())]
    yield readings[0]
    for convention in conventions:
        for reading, names in list(readings):
            for amendments in zip_longest(*map(convention.amendments, reading)):
                amended = [new or old for new, old in zip(amendments, reading, strict=True)]
                readings.append((amended, (*names, convention.name)))
                yield readings[-1]


def _ordinary_output(question: Question) -> arb:
    size = abs(question.element.truth.value)
    match question.accuracy:
        case Accuracy.EXACT | Accuracy.QUOTIENT:
            return size
        case Accuracy.FUNCTION:
            return size.max(arb(1))
        case Accuracy.PRODUCTS | Accuracy.SUMMATION:
            return question.element.magnitude.size
        case Accuracy.STEPS | Accuracy.NORMWISE:
            eps = float_format(question.dtype).eps
            return size.max(allowance(question).error / (TYPICAL_EPS * eps))
