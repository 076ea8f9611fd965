"""A derivative of any order, against differences of the order beneath it."""

import cmath
from functools import cached_property, partial
from math import inf

import numpy as np
from flint import arb

from difffuzz.exact.number import Number, Undecided
from difffuzz.exact.rounding import round_to
from difffuzz.judge import traits
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.error import as_printed
from difffuzz.judge.oracle import Call, Comparison, ConventionsUsed, ExpectedResult, Oracle
from difffuzz.judge.severity import Classification, classified
from difffuzz.judge.sparse_structure import dense
from difffuzz.model.case import Case
from difffuzz.model.dtypes import (
    WIDEST,
    Array,
    PyNumber,
    Shape,
    cast,
    float_format,
    is_inexact,
    narrowest_format,
)
from difffuzz.model.vectors import MIN_EPS, coarsest_eps, is_complex, like, reals, size_of
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.directions import directions
from difffuzz.ops.op import Op
from difffuzz.oracles.slopes import SlopeCheck, Slopes

# Of an element. A gradient's takes calls of its own, so only a few are judged.
REVERSE_COST = 2**10
FORWARD_COST = 2**7
# One step has to suit every input, and the op's own features, which lie near 1.
MAX_SPAN = 2.0**16
_FLOAT64_EPS = float_format("float64").eps


class FiniteDifferences(Oracle):
    """The differences are of the same API, in float64. So it is a relation: it finds a derivative
    that does not go with the library's own values, and is blind where those are wrong.

    At a kink, a jump or a pole the differences do not converge, and the result is inconclusive.
    """

    kind: OracleKind = "relation"
    name = "a finite difference"

    def __init__(self, *, unless_exact: bool = False) -> None:
        self._unless_exact = unless_exact

    def applies_to(self, op: Op, case: Case) -> bool:
        if not case.derivatives or case.sparse_operands:
            return False
        return not (self._unless_exact and op.has_exact(case.order))

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _Differenced(judge)


class _Differenced(ExpectedResult):
    def __init__(self, judge: CaseJudge) -> None:
        super().__init__(judge)
        self.cost = FORWARD_COST if self.case.derivatives[-1].mode == "forward" else REVERSE_COST

    def compare(self, call: Call) -> Comparison | None:
        differences = _Differences(self, call)
        if differences.centre is None or not differences.centre.size:
            return None
        return Comparison(partial(_Comparator, differences))


class _Differences:
    """Of one API's lower order, by the operand of the outermost derivative."""

    def __init__(self, expected: ExpectedResult, call: Call) -> None:
        self.expected, self.call = expected, call
        self._case = expected.case.as_plain_call.in_dtypes(WIDEST)
        self._outer = self._case.derivatives[-1]
        self._operand = self._case.operands[self._outer.wrt]
        self._results: dict[bytes, Array | None] = {}
        self.point = reals(self._operand.values)
        self.centre = self._lower_order(self.point) if self.point.size else None

    @cached_property
    def wide(self) -> Array | None:
        """The library's own derivative, in float64."""
        if not any(array.dtype in WIDEST for array in self.expected.case.arrays):
            return dense(self.call.outcome.result)
        return self.call.run(self.call.api, self._case)

    @np.errstate(all="ignore")
    def checks(self, result: Array, at: Shape, eps: float) -> list[SlopeCheck]:
        """For each real part of an element, as it stands in `result`."""
        assert self.centre is not None
        width, size = 2 if is_complex(result) else 1, size_of(reals(result))
        first = int(np.ravel_multi_index(at, result.shape)) * width
        checks = []
        for part in range(first, first + width):
            weights, direction = self._weights_and_direction(np.arange(result.size * width) == part)
            usual = np.full(weights.size, size_of(self.centre))
            slopes = Slopes(
                self._lower_order, self.point, self.centre, weights, usual, _FLOAT64_EPS
            )
            scale = float(slopes.scales[direction != 0].max(initial=0)) or 1.0
            found = slopes.check(reals(result)[part] * scale, direction * scale, size, eps)
            want = found.want.per(scale)
            checks.append(found._replace(want=want, tolerance=found.tolerance / scale))
        return checks

    def _weights_and_direction(self, unit: Array) -> tuple[Array, Array]:
        """A tangent moves the inputs, and one result is read. A gradient is the reverse."""
        assert self.centre is not None
        op, shape = self.expected.op, self.expected.dependencies.shape
        given = directions(op, self._case, shape)[-1].values
        if self._outer.mode == "forward":
            return unit.astype(float), reals(given)
        is_complex_result = self.centre.size > given.size
        return reals(cast(given, "complex128" if is_complex_result else "float64")), unit * 1.0

    def _lower_order(self, numbers: Array) -> Array | None:
        if (key := numbers.tobytes()) not in self._results:
            moved = self._operand.with_values(like(self._operand.values, numbers))
            case = self._case.lower_order.with_operand(self._outer.wrt, moved)
            is_valid = self.expected.op.is_valid(case)
            result = self.call.run(self.call.api, case) if is_valid else None
            is_wide = result is not None and coarsest_eps(result) <= _FLOAT64_EPS
            self._results[key] = reals(result) if result is not None and is_wide else None
        return self._results[key]


class _Comparator:
    def __init__(self, differences: _Differences, at: Shape) -> None:
        self._differences, self._at = differences, at
        self._expected, outcome = differences.expected, differences.call.outcome
        self._dtype = outcome.dtype
        self._result = np.asarray(dense(outcome.result))
        self._eps = narrowest_format(x.dtype for x in self._expected.case.arrays).eps
        self._checks = differences.checks(self._result, at, max(self._eps, MIN_EPS))

    @property
    def want(self) -> Number:
        parts = [x.want.value_or_zero for x in self._checks]
        return Number.of(complex(*parts) if len(parts) > 1 else float(parts[0]))

    def accepts(self, got: PyNumber, *, with_conditioning: bool) -> ConventionsUsed | None:
        if not any(each.is_wrong for each in self._checks):
            if all(each.is_decided for each in self._checks):
                return ()
            raise Undecided("the differences do not converge")
        if got == round_to(self.want, self._dtype):  # such as a 0 for what the dtype cannot hold
            return ()
        read = [abs(x.value) for x in self._expected.reads(self._at) if is_inexact(x.dtype)]
        sizes = [1, *filter(None, [*read, *np.abs(self._differences.point).tolist()])]
        if not (cmath.isfinite(got) and sum(sizes) < inf and max(sizes) < MAX_SPAN * min(sizes)):
            raise Undecided("differences cannot rule at such numbers")
        if with_conditioning and not self._is_wrong_in_float64():
            raise Undecided("it is right in float64, so it is a matter of rounding")
        return None

    def classify(self, got: PyNumber) -> Classification:
        expected = self._expected
        of_inputs = traits.of_inputs(expected.op, expected.case, expected.reads(self._at))
        return classified(got, self.want, self._dtype, of_inputs, size_of(reals(self._result)))

    def printed_tolerance(self, got: PyNumber) -> float:
        allowed = max(2 * each.want.error + each.tolerance for each in self._checks)
        return as_printed(arb(float(allowed)), self.want, self._dtype, got)

    def _is_wrong_in_float64(self) -> bool:
        wide = self._differences.wide
        if wide is None or wide.shape != self._result.shape:
            return False
        checks = self._differences.checks(wide, self._at, max(self._eps, MIN_EPS))
        return any(each.is_wrong for each in checks)


ORACLES = [FiniteDifferences(unless_exact=True)]
