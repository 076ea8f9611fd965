"""For a stand-in, the library's own function in float64."""

import cmath
from dataclasses import replace
from functools import cached_property

from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.oracle import Call, Comparison, ExpectedResult
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Array, FloatFormat, PyNumber, Shape
from difffuzz.model.verdict import PRECISIONS, OracleKind
from difffuzz.ops.op import Op
from difffuzz.oracles.estimate import EXTREME, EstimatedResult, Estimator
from difffuzz.oracles.slopes import is_half_eps

# In a precision that the user has stated; and in a half type, whose sums are made in float32.
STATED_ROUNDINGS, HALF_ROUNDINGS = 4, 1.5


class Original(Estimator):
    """It judges whole arrays that are too large for the referee, as kernels' inputs are."""

    kind: OracleKind = "reference"
    name = "the library's function in float64"
    is_for_stand_ins = True

    def applies_to(self, op: Op, case: Case) -> bool:
        """Not where a dtype's bits decide the result, as when the call names one."""
        return op.differentiable and "dtype" not in case.options

    def estimate(self, call: Call, case: Case) -> Array | None:
        return call.run(call.api.original, case) if call.api.original else None

    def rounding(self, call: Call, limits: FloatFormat) -> tuple[FloatFormat, float]:
        eps = PRECISIONS.get(call.api.precision, 0)
        if eps >= limits.eps and is_half_eps(eps):
            return replace(limits, eps=eps), STATED_ROUNDINGS
        if limits.is_half:
            return limits, HALF_ROUNDINGS
        return super().rounding(call, replace(limits, eps=max(eps, limits.eps)))

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _OriginalResult(judge, self)


class _OriginalResult(EstimatedResult):
    def compare(self, call: Call) -> Comparison | None:
        """It is asked twice: to screen the result, and to rule on it."""
        key = call.backend, call.api, call.outcome.dtype
        if key not in self._comparisons:
            self._comparisons[key] = super().compare(call)
        return self._comparisons[key]

    def traits_at(self, at: Shape) -> frozenset[str]:
        """Listing the inputs of each wrong element would take too long."""
        return super().traits_at(at) if self.op.elementwise else self._traits

    def outputs(self, at: Shape) -> list[Shape]:
        """Unless the op is elementwise, all have one tolerance, so any will do."""
        shape = self.dependencies.shape
        return super().outputs(at) if self.op.elementwise or 0 in shape else [(0,) * len(shape)]

    def is_extreme(self, at: Shape, want: PyNumber) -> bool:
        """A kernel is expected to take a mask of -inf, and to widen float16 before it squares."""
        if self.op.elementwise:
            return super().is_extreme(at, want)
        return bool(self._widened_traits & (EXTREME - {"inf"} if cmath.isfinite(want) else EXTREME))

    @cached_property
    def _widened_traits(self) -> frozenset[str]:
        return traits.of_all_values(self.op, self.case.in_dtypes({"float16": "float32"}))

    @cached_property
    def _comparisons(self) -> dict[object, Comparison | None]:
        return {}

    @cached_property
    def _traits(self) -> frozenset[str]:
        return traits.of_all_values(self.op, self.case)


ORACLES = [Original()]
