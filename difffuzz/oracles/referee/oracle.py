from difffuzz.judge.case_judge import CaseJudge
from difffuzz.judge.oracle import ExpectedResult, Oracle
from difffuzz.model.case import Case
from difffuzz.model.verdict import OracleKind
from difffuzz.ops.op import Op
from difffuzz.oracles.referee.derivatives.values import ExactDerivatives
from difffuzz.oracles.referee.values import ExactValues


class Referee(Oracle):
    """The strongest oracle: it can say who is wrong, even where every library agrees.

    It works out single elements of the result from the op's formula, to whatever precision it
    takes, and differentiates that formula for gradients.
    """

    kind: OracleKind = "exact"
    name = "exact arithmetic"

    def applies_to(self, op: Op, case: Case) -> bool:
        return op.has_exact(case.order)

    def expected_result(self, judge: CaseJudge) -> ExpectedResult:
        assert judge.op.formula
        if not judge.case.derivatives:
            return ExactValues(judge, judge.op.formula)
        values = judge.undifferentiated.expected_by(self)
        assert isinstance(values, ExactValues)
        return ExactDerivatives(judge, values)


ORACLES = [Referee()]
