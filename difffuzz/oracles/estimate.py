"""Oracles that work out a whole result in floats, and the tolerance that they share."""

import cmath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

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
from difffuzz.model.vectors import MIN_EPS, reals, size_of
from difffuzz.ops.op import Op
from difffuzz.oracles.conditioning import Conditioning

# A rounding is eps times the size of the result, plus what moving each input by eps does to it.
ROUNDINGS = 256
HALF_ROUNDINGS = 8
# Of an ULP. A whole one can span many periods of a function, and so hide how steep it is.
FINE_NUDGE = 2.0**-20
# With such an input, the two sides may part at a step that overflows, or at inf - inf.
EXTREME = frozenset({"nan", "inf", "huge", "tiny"})


class Estimator(Oracle):
    """An oracle for which it is enough to say what the result should be:

        class Mirrored(Estimator):
            kind = "relation"
            name = "the same call on -a"

            def applies_to(self, op, case):
                return op.name == "cos" and case.dtype in FLOATS and not case.derivatives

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
        """What `call.api` should give for this case, or None if the oracle cannot say.

        A relation that has an `other_way` can leave this as it is.
        """
        way = self.other_way(call.api, case)
        return None if way is None else call.run(way, case)

    def rounding(self, call: Call, limits: FloatFormat) -> tuple[FloatFormat, float]:
        """The format that the call rounds to, and how many roundings it may be off by."""
        return limits, HALF_ROUNDINGS if limits.is_half else ROUNDINGS

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return EstimatedResult(judge, self)


class EstimatedResult(ExpectedResult):
    def __init__(self, judge: CaseJudge, oracle: Estimator) -> None:
        super().__init__(judge)
        self._oracle = oracle

    def traits_at(self, at: Shape) -> frozenset[str]:
        return traits.of_inputs(self.op, self.case, self.reads(at))

    def is_extreme(self, at: Shape, want: PyNumber) -> bool:
        return bool(self.traits_at(at) & EXTREME)

    def compare(self, call: Call) -> Comparison | None:
        case = self.case.as_plain_call
        case = case.in_dtypes(WIDEST) if self._oracle.is_in_float64 else case
        if (estimate := self._estimate(call, case)) is None:
            return None
        of_values = cache(partial(self._estimate, call, case.undifferentiated))
        comparator = partial(_Comparator, self, call.outcome.dtype, estimate, of_values)
        return Comparison(comparator, estimate.result)

    def _estimate(self, call: Call, case: Case) -> "_Estimate | None":
        if (result := self._result(call, case)) is None:
            return None

        def evaluate(inputs: Sequence[Array]) -> list[Array] | None:
            nudged = self._nudged(case, inputs)
            moved = self._result(call, nudged) if nudged else None
            return None if moved is None else [_parts(moved)]

        limits = narrowest_format([call.outcome.dtype, *(x.dtype for x in self.case.arrays)])
        limits, roundings = self._oracle.rounding(call, limits)
        inputs = [operand.values for operand in case.operands]
        has_digits_to_spare = self._oracle.is_in_float64 and limits.eps > MIN_EPS
        conditionings = {
            share: Conditioning(evaluate, inputs, [_parts(result)], share * limits.eps)
            for share in ((1, FINE_NUDGE) if has_digits_to_spare else (1,))
        }
        return _Estimate(result, conditionings, limits, roundings, bool(self.op.elementwise))

    def _nudged(self, case: Case, inputs: Sequence[Array]) -> Case | None:
        """An operand that has to be just so, such as a grid that ends at 1, stays as it is."""
        operands = [x.with_values(y) for x, y in zip(case.operands, inputs, strict=True)]
        if self.op.is_valid(whole := replace(case, operands=tuple(operands))):
            return whole
        partly = case
        for place, operand in enumerate(operands):
            if is_inexact(operand.dtype) and self.op.is_valid(
                tried := partly.with_operand(place, operand)
            ):
                partly = tried
        return None if partly is case else partly

    def _result(self, call: Call, case: Case) -> Array | None:
        with np.errstate(all="ignore"):
            result = self._oracle.estimate(call, case)
        shape = self.shape if case.derivatives else self.dependencies.shape
        return None if result is None or np.shape(result) != shape else np.asarray(result)


@dataclass(frozen=True)
class _Estimate:
    """An elementwise op is held to each number's own size and conditioning.

    In any other, one element's steps may be another's too, so it is held to the largest of both.
    """

    result: Array
    conditionings: Mapping[float, Conditioning]  # by the share of an ULP that they nudge by
    limits: FloatFormat
    roundings: float
    is_elementwise: bool

    def size(self, at: Shape) -> float:
        return size_of(_parts(self.result[at])) if self.is_elementwise else self._largest

    def tolerance(self, at: Shape, *, with_conditioning: bool = True) -> float:
        rounding = self.limits.eps * self.size(at)
        if with_conditioning:
            rounding += float(self._changes[at if self.is_elementwise else ...].max())
        return self.roundings * rounding + FLUSH_MARGIN * self.limits.tiny

    def is_ill_conditioned(self, at: Shape) -> bool:
        """Whether rounding the inputs can change most of this number, as it does at a jump."""
        return self.tolerance(at) > max(self.size(at) / 2, FLUSH_MARGIN * self.limits.tiny)

    @cached_property
    @np.errstate(over="ignore")
    def _changes(self) -> Array:
        """In each part of each number, for a whole ULP of the inputs."""
        found = [x.changes[0] / share for share, x in self.conditionings.items() if x.changes]
        if not found:
            raise Undecided("no inputs close by give a result")
        return np.asarray(np.max(found, axis=0)).reshape(*self.result.shape, 2)

    @cached_property
    def _largest(self) -> float:
        return size_of(_parts(self.result))


@dataclass(frozen=True)
class _Comparator:
    expected: EstimatedResult
    dtype: str
    estimate: _Estimate
    of_values: Callable[[], _Estimate | None]  # where the result is a derivative
    at: Shape

    @property
    def want(self) -> Number:
        return Number.of(self.estimate.result[self.at].item())

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        want = round_to(self.want, self.dtype)
        if got == want or (got != got and want != want):
            return ()
        is_rounded = cmath.isfinite(got) and cmath.isfinite(want) and is_inexact(self.dtype)
        error = max(abs(got.real - want.real), abs(got.imag - want.imag))
        if is_rounded and error <= self.estimate.tolerance(self.at, with_conditioning=False):
            return ()
        if self.expected.is_extreme(self.at, want) or not (
            cmath.isfinite(got) or cmath.isfinite(want)
        ):
            raise Undecided("without a formula, nothing says which side is right at such a number")
        if not with_conditioning:
            return None
        if is_rounded and error <= self.estimate.tolerance(self.at):
            if self.estimate.is_ill_conditioned(self.at):
                raise Undecided("rounding the inputs changes most of the result")
            return ()
        if is_rounded and error <= self._carried_error():
            raise Undecided("the terms of a derivative may cancel, and leave only their rounding")
        if self._is_beside_a_jump() or not (is_rounded or self._is_clear_of_edges()):
            raise Undecided("rounding can take the call to the other side of a jump or an overflow")
        return None

    def classify(self, got: PyNumber) -> Classification:
        size = max(self.estimate.size(self.at), self.estimate.is_elementwise)
        return classified(got, self.want, self.dtype, self._traits, size)

    def printed_tolerance(self, got: PyNumber) -> float:
        if not (is_inexact(self.dtype) and self.want.is_finite):
            return 0.0
        return as_printed(arb(self.estimate.tolerance(self.at)), self.want, self.dtype, got)

    @property
    def _traits(self) -> frozenset[str]:
        return self.expected.traits_at(self.at)

    def _carried_error(self) -> float:
        """What the value may be off by, over the length in which it changes, for each order."""
        case = self.expected.case
        if not case.derivatives or (values := self.of_values()) is None:
            return 0
        error = max(map(values.tolerance, self.expected.outputs(self.at)), default=0)
        for each in case.derivatives:
            length = min(size_of(reals(case.operands[each.wrt].values)) or 1, 1)
            error *= max(map(abs, each.direction)) / length
        return error

    def _is_beside_a_jump(self) -> bool:
        """A derivative can be the same on both sides of one, and anything at all on it."""
        if not self.expected.case.derivatives:
            return False
        values = self.of_values()
        return values is None or any(map(values.is_ill_conditioned, self.expected.outputs(self.at)))

    def _is_clear_of_edges(self) -> bool:
        """Of a whole number, an infinity or a NaN, none of which has digits to lose."""
        tolerance = self.estimate.tolerance(self.at)
        if not is_inexact(self.dtype):
            return tolerance <= self.estimate.tolerance(self.at, with_conditioning=False)
        reach = self.estimate.size(self.at) + tolerance
        return reach * FLUSH_MARGIN <= float_format(self.dtype).largest


def _parts(array: Array) -> Array:
    """Two real numbers for each element, whatever the dtype."""
    return reals(cast(array, "complex128"))
