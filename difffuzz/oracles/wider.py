"""The same call in float64."""

from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.oracle import Call, ExpectedResult
from difffuzz.model.case import Case
from difffuzz.model.derivative import MAX_EXACT_ORDER
from difffuzz.model.dtypes import WIDEST, Array, PyNumber, Shape, float_format
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.op import Op
from difffuzz.oracles.estimate import ROUNDINGS, EstimatedResult, Estimator


class Wider(Estimator):
    """It finds lost digits in a narrow dtype, of values and derivatives, in any op.

    It is blind to faults of logic, which float64 has too. So the judge asks it only where no
    formula, reference or peer speaks, and it alone does not make an op count as covered.
    """

    kind: OracleKind = "wider"
    name = "the same call in float64"

    def applies_to(self, op: Op, case: Case) -> bool:
        # A third derivative has so many terms that cancel that lost digits say nothing.
        is_telling = op.differentiable and case.order <= MAX_EXACT_ORDER
        return is_telling and any(array.dtype in WIDEST for array in case.arrays)

    def estimate(self, call: Call, case: Case) -> Array | None:
        return call.run(call.api, case)

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        return _WiderResult(judge, self)


class _WiderResult(EstimatedResult):
    def is_extreme(self, at: Shape, want: PyNumber) -> bool:
        """Where inputs cancel to so little, float64 too has only its rounding left."""
        if super().is_extreme(at, want):
            return True
        if self.op.elementwise or self.case.derivatives:
            return False
        largest = max((abs(each.value) for each in self.reads(at)), default=0)
        return abs(want) < ROUNDINGS * float_format("float64").eps * largest


ORACLES = [Wider()]
