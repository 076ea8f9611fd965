"""How far from the truth rounding alone can take a result."""

import cmath
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flint import acb, arb, ctx

from difffuzz.exact.number import AnyOf, Number, Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS, clamped, parts, round_to, ulp
from difffuzz.judge import conditioning, scales, special_values
from difffuzz.judge.question import Question
from difffuzz.model import numerals
from difffuzz.model.dtypes import FloatFormat, PyNumber, float_format, is_inexact
from difffuzz.ops.op import Accuracy

# Below this, ordinary implementations of functions such as gelu drown the report.
FUNCTION_ULPS = 256
HALF_FUNCTION_ULPS = 4
# A step inside a function can be this much smaller than its result, and be flushed to zero.
FLUSH_MARGIN = 4
# A hair over one half, as half types are rounded by way of float32.
ROUNDING_ULPS = 0.51
# A whole quotient is rounded twice, and its dividend once before that.
QUOTIENT_ULPS = 2


@dataclass(frozen=True)
class Allowance:
    error: Any  # a ball
    may_overflow: bool = False


def explains(question: Question, got: PyNumber, *, with_slack: bool = True) -> bool:
    """Whether `got` is the truth, up to rounding. Raises Undecided."""
    truth = question.element.truth
    want = round_to(truth, question.dtype)
    if got == want:
        # A sparse array has no negative zero to leave out.
        return not special_values.has_wrong_sign(got, truth) or bool(question.case.sparse_operands)
    if isinstance(truth, AnyOf):
        return got in truth.choices
    if not is_inexact(question.dtype):
        return False
    if not cmath.isfinite(want) and special_values.matches(got, want, truth):
        return True
    with ctx.workprec(PRECISIONS[0]):
        allowed = allowance(question)
        if allowed.may_overflow and not cmath.isfinite(got):
            return True
        limits = float_format(question.dtype)
        is_comparable = truth.is_finite and got == got
        excess = distance(got, truth, limits) - allowed.error if is_comparable else arb(1)
        if excess > 0 and allowed.may_overflow and question.accuracy is Accuracy.STEPS:
            raise Unspecified("a step of it may overflow")
        if not truth.is_finite:
            return False
        if got != got:
            is_in_doubt = with_slack and cmath.isfinite(want)
            if is_in_doubt and any(
                slack.change > limits.largest / 2 for slack in _slacks(question)
            ):
                raise Undecided("the function overflows within a few ULP of the input")
            return False
        return not excess > 0 or (with_slack and conditioning.absorbs(_slacks(question), excess))


def tolerance(question: Question, got: PyNumber) -> float:
    """How far from the truth, as a report prints it, a sound result can be, and `got` is not."""
    truth = question.element.truth
    if not is_inexact(question.dtype) or not truth.is_finite:
        return 0.0
    with ctx.workprec(PRECISIONS[0]):
        allowed = allowance(question).error
        with suppress(Undecided):  # a NaN is wrong even where no number could be called so
            allowed += sum(slack.change for slack in _slacks(question))
        return as_printed(allowed, truth, question.dtype, got)


def as_printed(allowed: Any, truth: Number, dtype: str, got: PyNumber) -> float:
    """An allowance around the truth as a snippet has it, which `got` still exceeds."""
    if allowed.is_zero() or not cmath.isfinite(want := round_to(truth, dtype)):
        return 0.0
    printed = complex(numerals.write(want, dtype))
    allowed += distance(printed, truth, float_format(dtype))
    allowed *= 1.5 if truth.is_complex else 1  # a snippet takes both parts together
    error = abs(acb(got) - acb(printed)) if cmath.isfinite(got) else math.inf
    # Two digits read well in a snippet; the margins keep them from rounding the wrong way.
    return min(float(f"{min(float(allowed) * 1.06, float(error) * 0.94):.2g}"), 1e308)


def allowance(question: Question) -> Allowance:
    limits, working = float_format(question.dtype), float_format(question.accumulator)
    truth = question.element.truth
    size = abs(truth.value) if truth.is_finite else arb(0)
    gap = arb(ulp(float(size), limits))
    underflow = arb(working.tiny if question.flushes else working.smallest)
    match question.accuracy:
        case Accuracy.EXACT:
            if question.flushes and any(abs(part) < underflow for part in _finite_parts(truth)):
                return Allowance(
                    underflow.max(gap * ROUNDING_ULPS if size >= underflow else arb(0))
                )
            if size < underflow:
                return Allowance(size.max(gap * ROUNDING_ULPS) if size > 0 else size)
            return Allowance(arb(0) if _is_held(truth, question.dtype) else gap * ROUNDING_ULPS)
        case Accuracy.QUOTIENT:
            # Below this, the dtype holds every whole number and its neighbours.
            return Allowance(gap * QUOTIENT_ULPS if gap * 2 * QUOTIENT_ULPS >= 1 else arb(0))
        case Accuracy.FUNCTION:
            # No library promises anything of a function's subnormal results.
            ulps = HALF_FUNCTION_ULPS if limits.is_half else FUNCTION_ULPS
            if question.flushes:
                return Allowance(gap * ulps + limits.tiny * FLUSH_MARGIN)
            return Allowance((gap * ulps).max(arb(limits.tiny if size < limits.tiny else 0)))
        case Accuracy.PRODUCTS | Accuracy.SUMMATION:
            magnitude = question.element.magnitude
            terms = magnitude.terms
            # Adding in sequence is normal inside a product. A plain sum is expected to do better.
            steps = terms + 1 if question.accuracy is Accuracy.PRODUCTS else 2 * math.sqrt(terms)
            error = steps * working.eps * magnitude.size + terms * underflow * magnitude.reach
            may_overflow = not magnitude.reach + error < working.largest
            return Allowance(error + gap * ROUNDING_ULPS if terms else error, may_overflow)
        case Accuracy.STEPS:
            rounding = scales.rounding_in(
                scales.working_dtype(question),
                flushes=question.flushes,
                in_sequence=question.in_sequence,
            )
            error = scales.stepwise_error(question.element, rounding)
            return Allowance(error + gap * ROUNDING_ULPS + underflow, rounding.left_range)
        case Accuracy.NORMWISE:
            working = float_format(scales.working_dtype(question))
            return Allowance(scales.normwise_error(question.element, working) + gap * ROUNDING_ULPS)


def distance(got: PyNumber, truth: Number, limits: FloatFormat) -> Any:
    """The larger of the real and imaginary errors. Infinity counts as the float after the last."""
    sides = (
        arb(x) if math.isfinite(x) else arb(math.copysign(2, x)) * limits.largest
        for x in (got.real, got.imag)
    )
    error = clamped(acb(*sides), limits) - clamped(truth.value, limits)
    return abs(error.real).max(abs(error.imag))


def error_in_ulp(got: PyNumber, truth: Number, dtype: str) -> float | None:
    """None where either is not a finite number."""
    if not (is_inexact(dtype) and cmath.isfinite(got) and cmath.isfinite(round_to(truth, dtype))):
        return None
    with ctx.workprec(PRECISIONS[0]):
        limits = float_format(dtype)
        return float(distance(got, truth, limits) / ulp(float(abs(truth.value)), limits))


def _finite_parts(truth: Number) -> tuple[Any, ...]:
    return parts(truth) if truth.is_finite else ()


def _is_held(truth: Number, dtype: str) -> bool:
    nearest = round_to(truth, dtype)
    return not truth.is_finite or (
        cmath.isfinite(nearest) and truth.value == Number.of(nearest).value
    )


def _slacks(question: Question) -> Iterator[conditioning.Slack]:
    if question.accuracy is Accuracy.FUNCTION:
        yield from conditioning.slacks(question.element, float_format(question.dtype))
