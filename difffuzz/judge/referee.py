"""Exact arithmetic rules on one element."""

import cmath
from collections.abc import Iterator
from dataclasses import dataclass

from flint import arb

from difffuzz.exact.number import Undecided, Unspecified
from difffuzz.exact.rounding import round_to
from difffuzz.judge import special_values, traits
from difffuzz.judge.allowance import allowance, distance, explains
from difffuzz.judge.conventions import CONVENTIONS
from difffuzz.judge.question import Question
from difffuzz.model.dtypes import PyNumber, float_format, is_inexact
from difffuzz.model.verdict import ZERO_SIGN, Severity
from difffuzz.ops.op import Accuracy, Op

# An error below this share of the op's ordinary outputs is lost digits, not a wrong answer.
SMALL_SHARE = 1e-3
SMALL_ULPS = 16  # half types have hardly that many digits to lose


@dataclass(frozen=True)
class Wrong:
    symptom: str
    severity: Severity
    traits: frozenset[str]  # of the inputs to this element


def excuses(
    question: Question, got: PyNumber, *, with_slack: bool = True
) -> tuple[str, ...] | None:
    """The conventions that `got` needs to be right: mostly none. None if it is wrong regardless.

    Raises Undecided if it may be right on a reading that has no exact value.
    """
    if (domain := question.api.domain) and not domain(*(x.value for x in question.element.inputs)):
        raise Unspecified("outside the domain that this API documents")
    doubt: Undecided | None = None
    for reading, names in _readings(question):
        try:
            if explains(reading, got, with_slack=with_slack):
                return names
        except Undecided as undecided:
            doubt = undecided
    if doubt:
        raise doubt
    return None


def _readings(question: Question) -> Iterator[tuple[Question, tuple[str, ...]]]:
    """The question as asked, then as each combination of conventions amends it."""
    readings: list[tuple[Question, tuple[str, ...]]] = [(question, ())]
    yield readings[0]
    for convention in CONVENTIONS:
        for reading, names in list(readings):
            for amended in convention.amendments(reading):
                readings.append((amended, (*names, convention.name)))
                yield readings[-1]


def classify(op: Op, question: Question, got: PyNumber) -> Wrong:
    """How a wrong value is wrong."""
    want = round_to(question.element.truth, question.dtype)
    of_inputs = traits.of_inputs(op, question.case, question.element.inputs)
    if special_values.has_wrong_sign(got, question.element.truth):
        return Wrong(ZERO_SIGN, "precision", of_inputs)
    if is_inexact(question.dtype) and cmath.isfinite(got) and cmath.isfinite(want):
        limits = float_format(question.dtype)
        small = max(SMALL_SHARE, SMALL_ULPS * limits.eps) * _ordinary_output(question)
        if (error := distance(got, question.element.truth, limits)) < small:
            is_function = question.accuracy is Accuracy.FUNCTION and op.family != "sparse"
            if is_function and error < allowance(question).error * traits.SLIGHT_FACTOR:
                of_inputs |= {traits.SLIGHT}
            return Wrong("inaccurate", "precision", of_inputs)
    symptom = "nan" if got != got else "wrong number" if cmath.isfinite(got) else "inf"
    size = max(abs(want.real), abs(want.imag))
    overflowed = not cmath.isfinite(got) and traits.ordinary_range(question.dtype)[1] < size
    is_extreme = of_inputs & {"huge", "tiny"} or (overflowed and cmath.isfinite(want))
    return Wrong(symptom, "range" if is_extreme else "wrong", of_inputs)


def _ordinary_output(question: Question) -> arb:
    size = abs(question.element.truth.value)
    match question.accuracy:
        case Accuracy.EXACT | Accuracy.QUOTIENT:
            return size
        case Accuracy.FUNCTION:
            return size.max(arb(1))
        case Accuracy.PRODUCTS | Accuracy.SUMMATION:
            return question.element.magnitude.size
