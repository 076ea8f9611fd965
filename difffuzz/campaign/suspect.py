"""One API of one backend, under examination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.judge.trial import Trial
from difffuzz.model.dtypes import Shape
from difffuzz.model.outcome import Outcome, Refused
from difffuzz.model.verdict import GARBAGE, Fault, Verdict
from difffuzz.ops.api import Api

CHANCES = 8  # for a fault to show again; one that misses them all is counted, not reported


@dataclass(frozen=True)
class Suspect:
    backend: Backend
    api: Api
    seconds: float = HANG_SECONDS
    spelled_out: bool = False  # run the very text of the snippet
    repeats: int = 1  # an intermittent fault gets several chances to show
    gives_garbage: bool = False  # all of its wrong values count as one symptom

    def examine(
        self, trial: Trial, focus: Shape | None = None, *, alone: bool = False
    ) -> tuple[Outcome, Verdict]:
        if self.api not in self.backend.apis(trial.op, trial.case):
            return Refused("it has no such arrays"), Verdict()
        for _ in range(self.repeats):
            outcome = self.backend.run(
                self.api, trial.case, seconds=self.seconds, spelled_out=self.spelled_out
            )
            verdict = trial.judge(self.api, outcome, focus=focus, alone=alone)
            if verdict.faults or isinstance(outcome, Refused):
                break
        if self.gives_garbage:
            verdict.faults = [as_garbage(fault) for fault in verdict.faults]
        return outcome, verdict

    def faults(self, trial: Trial, focus: Shape | None) -> Sequence[Fault]:
        return self.examine(trial, focus)[1].faults

    def shows(self, trial: Trial, fault: Fault) -> bool:
        _, verdict = self.examine(trial, fault.at, alone=True)
        return any(is_same_symptom(fault, each) for each in verdict.faults)


def as_garbage(fault: Fault) -> Fault:
    if not fault.key.is_numeric:
        return fault
    return replace(fault, key=replace(fault.key, symptom=GARBAGE), severity="wrong")


def is_same_symptom(left: Fault, right: Fault) -> bool:
    ours, theirs = ((x.key.check, x.key.order, x.key.symptom) for x in (left, right))
    return ours == theirs
