"""Oracles that work out a whole result in floats, and the tolerance that they share."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from flint import arb

from difffuzz.exact.number import Number, Undecided
from difffuzz.exact.rounding import round_to
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import FLUSH_MARGIN, as_printed
from difffuzz.judge.oracle import Call, Comparison, ConventionsUsed, ExpectedResult, Oracle
from difffuzz.judge.severity import Classification, classified
from difffuzz.model.case import Case
from difffuzz.model.dtypes import (
    WIDEST,
    Array,
    FloatFormat,
    PyNumber,
    Shape,
    cast,
    float_format,
    is_inexact,
    narrowest_format,
)
from difffuzz.model.vectors import reals, size_of
from difffuzz.ops.op import Op
from difffuzz.oracles.conditioning import Conditioning

# A rounding is eps times the size of the result, plus what moving each input by eps does to it.
ROUNDINGS = 256
HALF_ROUNDINGS = 8
# With such an input, the two sides may part at a step that overflows, or at inf - inf.
_EXTREME = frozenset({"nan", "inf", "huge", "tiny"})


class Estimator(Oracle):
    """An oracle for which it is enough to say what the result should be:

        class Mirrored(Estimator):
            kind = "relation"
            name = "the same call on -a"

            def applies_to(self, op, case):
                return op.name == "cos" and not case.derivatives

            def estimate(self, call, case):
                (a,) = case.operands
                return call.run(call.api, case.with_operand(0, a.with_values(-a.values)))

    A number that is close to the estimate passes. For any other, `estimate` is called again on
    inputs that are about an ULP away, to learn how much rounding can explain. Where that is most
    of the result, or an input is extreme, a disagreement is inconclusive and no finding.
    """

    @property
    def is_in_float64(self) -> bool:
        """Whether `estimate` gets its case widened. A relation stays in the call's own dtype."""
        return self.kind != "relation"

    def applies_to(self, op: Op, case: Case) -> bool:
        return not case.derivatives

    def estimate(self, call: Call, case: Case) -> Array | None:
        """What `call.api` should give for this case, or None if the oracle cannot say."""
        raise NotImplementedError

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _EstimatedResult(judge, self)


class _EstimatedResult(ExpectedResult):
    def __init__(self, judge: CaseJudge, oracle: Estimator) -> None:
        super().__init__(judge)
        self._oracle = oracle

    def compare(self, call: Call) -> Comparison | None:
        case = self.case.as_plain_call
        case = case.in_dtypes(WIDEST) if self._oracle.is_in_float64 else case
        if (estimate := self._estimate(call, case)) is None:
            return None

        def evaluate(inputs: Sequence[Array]) -> list[Array] | None:
            operands = tuple(x.with_values(y) for x, y in zip(case.operands, inputs, strict=True))
            nudged = replace(case, operands=operands)
            is_valid = self.op.result_shape(nudged) is not None
            moved = self._estimate(call, nudged) if is_valid else None
            return None if moved is None else [_parts(moved)]

        limits = narrowest_format([call.outcome.dtype, *(x.dtype for x in self.case.arrays)])
        inputs = [operand.values for operand in case.operands]
        conditioning = Conditioning(evaluate, inputs, [_parts(estimate)], limits.eps)
        tolerances = _Tolerances(estimate, conditioning, limits, bool(self.op.elementwise))
        comparator = partial(_Comparator, self, call.outcome.dtype, estimate, tolerances)
        return Comparison(comparator, estimate)

    def _estimate(self, call: Call, case: Case) -> Array | None:
        with np.errstate(all="ignore"):
            estimate = self._oracle.estimate(call, case)
        return (
            None if estimate is None or np.shape(estimate) != self.shape else np.asarray(estimate)
        )


@dataclass(frozen=True)
class _Tolerances:
    """An elementwise op is held to each number's own size, and any other to its largest."""

    estimate: Array
    conditioning: Conditioning
    limits: FloatFormat
    is_elementwise: bool

    def size(self, at: Shape) -> float:
        return size_of(_parts(self.estimate[at])) if self.is_elementwise else self._largest

    def at(self, at: Shape, *, with_conditioning: bool) -> float:
        rounding = self.limits.eps * self.size(at)
        if with_conditioning:
            if (changes := self.conditioning.changes) is None:
                raise Undecided("no inputs close by give a result")
            rounding += float(changes[0].reshape(*self.estimate.shape, 2)[at].max())
        roundings = HALF_ROUNDINGS if self.limits.is_half else ROUNDINGS
        return roundings * rounding + FLUSH_MARGIN * self.limits.tiny

    @cached_property
    def _largest(self) -> float:
        return size_of(_parts(self.estimate))


@dataclass(frozen=True)
class _Comparator:
    expected: ExpectedResult
    dtype: str
    estimate: Array
    tolerances: _Tolerances
    at: Shape

    @property
    def want(self) -> Number:
        return Number.of(self.estimate[self.at].item())

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        want = round_to(self.want, self.dtype)
        if got == want or (got != got and want != want):
            return ()
        is_finite = cmath.isfinite(got) and cmath.isfinite(want)
        is_rounded = is_finite and is_inexact(self.dtype)
        error = max(abs(got.real - want.real), abs(got.imag - want.imag))
        if is_rounded and error <= self.tolerances.at(self.at, with_conditioning=False):
            return ()
        if self._traits & _EXTREME or not (cmath.isfinite(got) or cmath.isfinite(want)):
            raise Undecided("without a formula, nothing says which side is right at such a number")
        if not with_conditioning:
            return None
        tolerance, size = self._tolerance, self.tolerances.size(self.at)
        is_explained = is_rounded and error <= tolerance
        is_on_an_edge = not is_rounded and self._is_near_a_jump_or_overflow(tolerance)
        if is_on_an_edge or (is_explained and tolerance > size / 2):
            raise Undecided("rounding the inputs changes most of the result")
        return () if is_explained else None

    def classify(self, got: PyNumber) -> Classification:
        size = self.tolerances.size(self.at)
        is_elementwise = self.tolerances.is_elementwise
        return classified(got, self.want, self.dtype, self._traits, max(size, is_elementwise))

    def printed_tolerance(self, got: PyNumber) -> float:
        if not (is_inexact(self.dtype) and self.want.is_finite):
            return 0.0
        return as_printed(arb(self._tolerance), self.want, self.dtype, got)

    @property
    def _tolerance(self) -> float:
        return self.tolerances.at(self.at, with_conditioning=True)

    @property
    def _traits(self) -> frozenset[str]:
        return traits.of_inputs(self.expected.op, self.expected.case, self.expected.reads(self.at))

    def _is_near_a_jump_or_overflow(self, tolerance: float) -> bool:
        if not is_inexact(self.dtype):
            return tolerance > self.tolerances.at(self.at, with_conditioning=False)
        reach = self.tolerances.size(self.at) + tolerance
        return reach * FLUSH_MARGIN > float_format(self.dtype).largest


def _parts(array: Array) -> Array:
    """Two real numbers for each element, whatever the dtype."""
    return reals(cast(array, "complex128"))
