"""How far from the truth rounding alone can take a result."""

import cmath
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flint import arb, ctx

from difffuzz.exact.number import AnyOf, Number, Undecided, Unspecified
from difffuzz.exact.rounding import PRECISIONS, parts, round_to, ulp
from difffuzz.judge import special_values
from difffuzz.judge.error import FLUSH_MARGIN, FUNCTION_ULPS, as_printed, distance
from difffuzz.model.dtypes import PyNumber, float_format, is_inexact
from difffuzz.ops.op import Accuracy
from difffuzz.oracles.referee import conditioning, error_bounds
from difffuzz.oracles.referee.expectation import Expectation

HALF_FUNCTION_ULPS = 4
# A hair over one half, as half types are rounded by way of float32.
ROUNDING_ULPS = 0.51
# A whole quotient is rounded twice, and its dividend once before that.
QUOTIENT_ULPS = 2


@dataclass(frozen=True)
class Tolerance:
    error: Any  # a ball
    may_overflow: bool = False


def explains(expectation: Expectation, got: PyNumber, *, with_conditioning: bool = True) -> bool:
    """Whether `got` is the truth, up to rounding. Raises Undecided."""
    truth = expectation.element.truth
    want = round_to(truth, expectation.dtype)
    if got == want:
        # A sparse array has no negative zero to leave out.
        return not special_values.has_wrong_sign(got, truth) or bool(
            expectation.case.sparse_operands
        )
    if isinstance(truth, AnyOf):
        return got in truth.choices
    if not is_inexact(expectation.dtype):
        return False
    if not cmath.isfinite(want) and special_values.matches(got, want, truth):
        return True
    with ctx.workprec(PRECISIONS[0]):
        allowed = tolerance(expectation)
        if allowed.may_overflow and not cmath.isfinite(got):
            return True
        limits = float_format(expectation.dtype)
        is_comparable = truth.is_finite and got == got
        excess = distance(got, truth, limits) - allowed.error if is_comparable else arb(1)
        if excess > 0 and allowed.may_overflow and expectation.accuracy is Accuracy.STEPS:
            raise Unspecified("a step of it may overflow")
        if not truth.is_finite:
            return False
        if got != got:
            is_in_doubt = with_conditioning and cmath.isfinite(want)
            if is_in_doubt and any(
                term.change > limits.largest / 2 for term in _conditioning_terms(expectation)
            ):
                raise Undecided("the function overflows within a few ULP of the input")
            return False
        return not excess > 0 or (
            with_conditioning and conditioning.absorbs(_conditioning_terms(expectation), excess)
        )


def printed_tolerance(expectation: Expectation, got: PyNumber) -> float:
    """How far from the truth, as a report prints it, a sound result can be, and `got` is not."""
    truth = expectation.element.truth
    if not is_inexact(expectation.dtype) or not truth.is_finite:
        return 0.0
    with ctx.workprec(PRECISIONS[0]):
        allowed = tolerance(expectation).error
        with suppress(Undecided):  # a NaN is wrong even where no number could be called so
            allowed += sum(term.change for term in _conditioning_terms(expectation))
        return as_printed(allowed, truth, expectation.dtype, got)


def tolerance(expectation: Expectation) -> Tolerance:
    limits, working = float_format(expectation.dtype), float_format(expectation.accumulator)
    truth = expectation.element.truth
    size = abs(truth.value) if truth.is_finite else arb(0)
    gap = arb(ulp(float(size), limits))
    underflow = arb(working.tiny if expectation.flushes else working.smallest)
    match expectation.accuracy:
        case Accuracy.EXACT:
            if expectation.flushes and any(abs(part) < underflow for part in _finite_parts(truth)):
                return Tolerance(
                    underflow.max(gap * ROUNDING_ULPS if size >= underflow else arb(0))
                )
            if size < underflow:
                return Tolerance(size.max(gap * ROUNDING_ULPS) if size > 0 else size)
            return Tolerance(arb(0) if _is_held(truth, expectation.dtype) else gap * ROUNDING_ULPS)
        case Accuracy.QUOTIENT:
            # Below this, the dtype holds every whole number and its neighbours.
            return Tolerance(gap * QUOTIENT_ULPS if gap * 2 * QUOTIENT_ULPS >= 1 else arb(0))
        case Accuracy.FUNCTION:
            # No library promises anything of a function's subnormal results.
            ulps = HALF_FUNCTION_ULPS if limits.is_half else FUNCTION_ULPS
            if expectation.flushes:
                return Tolerance(gap * ulps + limits.tiny * FLUSH_MARGIN)
            return Tolerance((gap * ulps).max(arb(limits.tiny if size < limits.tiny else 0)))
        case Accuracy.PRODUCTS | Accuracy.SUMMATION:
            magnitude = expectation.element.magnitude
            terms = magnitude.terms
            # Adding in sequence is normal inside a product. A plain sum is expected to do better.
            steps = terms + 1 if expectation.accuracy is Accuracy.PRODUCTS else 2 * math.sqrt(terms)
            error = steps * working.eps * magnitude.size + terms * underflow * magnitude.reach
            may_overflow = not magnitude.reach + error < working.largest
            return Tolerance(error + gap * ROUNDING_ULPS if terms else error, may_overflow)
        case Accuracy.STEPS:
            rounding = error_bounds.rounding_in(
                error_bounds.working_dtype(expectation),
                flushes=expectation.flushes,
                in_sequence=expectation.in_sequence,
            )
            error = error_bounds.stepwise_error(expectation.element, rounding)
            return Tolerance(error + gap * ROUNDING_ULPS + underflow, rounding.left_range)
        case Accuracy.NORMWISE:
            working = float_format(error_bounds.working_dtype(expectation))
            return Tolerance(
                error_bounds.normwise_error(expectation.element, working) + gap * ROUNDING_ULPS
            )


def _finite_parts(truth: Number) -> tuple[Any, ...]:
    return parts(truth) if truth.is_finite else ()


def _is_held(truth: Number, dtype: str) -> bool:
    nearest = round_to(truth, dtype)
    return not truth.is_finite or (
        cmath.isfinite(nearest) and truth.value == Number.of(nearest).value
    )


def _conditioning_terms(expectation: Expectation) -> Iterator[conditioning.ConditioningTerm]:
    if expectation.accuracy is Accuracy.FUNCTION:
        yield from conditioning.conditioning_terms(
            expectation.element, float_format(expectation.dtype)
        )
