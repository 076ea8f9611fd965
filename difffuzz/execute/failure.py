"""A case on which an API has gone wrong."""

import cmath
import math
from dataclasses import dataclass

from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model import numerals
from difffuzz.model.case import Case
from difffuzz.model.verdict import Mismatch
from difffuzz.ops.gathers import NOTHING


@dataclass(frozen=True, eq=False)
class Failure:
    """A case, the mismatch that it shows, and where.

    The search yields many of these, mostly of faults that it knows. The shrinker turns one into
    simpler ones, and the last, once it has been confirmed, becomes a `Finding`.
    """

    judge: CaseJudge
    mismatch: Mismatch
    backend: str = ""

    @property
    def case(self) -> Case:
        return self.judge.case

    @property
    def is_of_one_point(self) -> bool:
        """Whether it is a wrong number that depends on one element of each operand."""
        is_wrong_number = bool(self.judge.op.elementwise) and self.mismatch.at is not None
        return is_wrong_number and all(len(positions) == 1 for positions in self.reads())

    @property
    def got_and_want(self) -> tuple[complex, complex]:
        """Of a wrong number."""
        mismatch = self.mismatch
        got, want = (
            numerals.read(x, str(mismatch.result_dtype)).item()
            for x in (mismatch.got, mismatch.want)
        )
        return got, want

    @property
    def relative_error(self) -> float:
        got, want = self.got_and_want
        if not (cmath.isfinite(got) and cmath.isfinite(want)) or want == 0:
            return math.inf
        error = max(abs(got.real - want.real), abs(got.imag - want.imag))
        return error / max(abs(want.real), abs(want.imag))

    @property
    def margin(self) -> float:
        """Of lost digits: the error over its tolerance. Any other fault is beyond doubt."""
        if self.mismatch.key.symptom != "inaccurate" or not self.mismatch.allowed:
            return math.inf
        got, want = self.got_and_want
        return max(abs(got.real - want.real), abs(got.imag - want.imag)) / self.mismatch.allowed

    def reads(self) -> list[list[int]]:
        """For each operand, the flat positions on which the wrong element depends."""
        positions: list[list[int]] = [[] for _ in self.case.operands]
        if self.mismatch.at is not None:
            for given in self.judge.expected.reads(self.mismatch.at):
                if given.position != NOTHING:
                    place, position = self.judge.dependencies.inputs.locate(given.position)
                    positions[place].append(position)
        return positions
