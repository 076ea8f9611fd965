"""One API on one backend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.backends.pool import Pool
from difffuzz.execute.crashes import confirmed, obstacle
from difffuzz.execute.failure import Failure
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import Shape
from difffuzz.model.finding import Finding
from difffuzz.model.outcome import Crashed, Outcome, Refused, is_hang
from difffuzz.model.verdict import ONLY_ON, Mismatch, Verdict
from difffuzz.ops.api import Api
from difffuzz.registry import REGISTRY


@dataclass(frozen=True)
class Implementation:
    """What a failure is blamed on, such as `torch.mul` on `torch:cuda`, and how to call it."""

    backend: Backend
    api: Api
    seconds: float = HANG_SECONDS
    spelled_out: bool = False  # run the very text of the snippet
    repeats: int = 1  # an intermittent fault gets several chances to show
    gives_garbage: bool = False  # all of its wrong values count as one symptom
    plain: Backend | None = None  # of a variant: only mismatches that this one lacks count
    baseline: Backend | None = None  # another install, whose mismatches do not count either
    confirms_crashes: bool = True
    has_hung: bool = False  # on this very call, so that one more wait is enough to confirm it

    @classmethod
    def of_entry(cls, entry: Finding, backend: Backend) -> Self:
        """It runs the snippet's own text, as often as the fault may need to show."""
        api = REGISTRY.ops[entry.key.op].api(entry.key.api)
        repeats, is_garbage = entry.repeats_needed, entry.key.is_garbage
        calling = cls(backend, api, spelled_out=True, repeats=repeats, gives_garbage=is_garbage)
        return replace(calling, has_hung=entry.key.is_hang and entry.status == "open")

    @property
    def label(self) -> str:
        return f"{self.api.name} on {self.backend.name}" if self.backend.label else self.api.name

    def run(self, case: Case) -> Outcome:
        backend, api = self.backend, self.api
        call = partial(backend.run, api, case, seconds=self.seconds, spelled_out=self.spelled_out)
        outcome = call()
        if not (isinstance(outcome, Crashed) and self.confirms_crashes):
            return outcome
        if self.has_hung and is_hang(outcome):
            return obstacle(outcome, backend, api, case) or outcome
        return confirmed(outcome, backend, api, case, call)

    def examine(
        self, judge: CaseJudge, focus: Shape | None = None, *, alone: bool = False
    ) -> tuple[Outcome, Verdict]:
        """Make the call, and judge it."""
        if not self.backend.takes(judge.op, self.api, judge.case):
            return Refused("it has no such arrays"), Verdict()
        for _ in range(self.repeats):
            outcome = self.run(judge.case)
            verdict = judge.verdict(self.api, outcome, self.backend, focus=focus, alone=alone)
            if verdict.all_mismatches or isinstance(outcome, Refused):
                break
        if self.gives_garbage:
            verdict.mismatches = [each.as_garbage() for each in verdict.mismatches]
        for other in filter(None, (self.plain, self.baseline)):
            verdict.mismatches = [
                x for x in verdict.mismatches if not self.shared_with(other, judge, x)
            ]
        if self.plain:
            verdict.mismatches = [self._marked(each) for each in verdict.mismatches]
        return outcome, verdict

    def mismatches(self, judge: CaseJudge, focus: Shape | None) -> Sequence[Mismatch]:
        return self.examine(judge, focus)[1].mismatches

    def shows(self, judge: CaseJudge, mismatch: Mismatch) -> bool:
        _, verdict = self.examine(judge, mismatch.at, alone=True)
        return any(map(mismatch.has_symptom_of, verdict.mismatches))

    def shared_with(self, other: Backend, judge: CaseJudge, mismatch: Mismatch) -> Mismatch | None:
        """That backend's mismatch in the same place."""
        there = Implementation(
            other, self.api, self.seconds, confirms_crashes=self.confirms_crashes
        )
        _, verdict = there.examine(judge, mismatch.at, alone=True)
        return next((x for x in verdict.mismatches if x.key.check == mismatch.key.check), None)

    def _marked(self, mismatch: Mismatch) -> Mismatch:
        """As one of its variant alone, so that it and a fault of the plain backend stay apart."""
        return mismatch.with_trait(ONLY_ON + self.backend.dialect.variant)


def blamed(failure: Failure, pool: Pool) -> tuple[Implementation, Failure]:
    """What a variant shares with its plain backend is that one's fault, and is shrunk there."""
    backend, api = pool.get(failure.backend), failure.judge.op.api(failure.mismatch.key.api)
    if not (plain := pool.plain(backend)):
        return Implementation(backend, api), failure
    variant = Implementation(backend, api, plain=plain)
    if shared := variant.shared_with(plain, failure.judge, failure.mismatch):
        return Implementation(plain, api), Failure(failure.judge, shared, plain.name)
    return variant, replace(failure, mismatch=variant._marked(failure.mismatch))
