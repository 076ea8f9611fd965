"""One API of one backend, under examination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from difffuzz.backends.backend import HANG_SECONDS, Backend
from difffuzz.judge.trial import Trial
from difffuzz.model.dtypes import Shape
from difffuzz.model.outcome import Outcome, Refused
from difffuzz.model.verdict import GARBAGE, ONLY_ON, Fault, Verdict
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
    plain: Backend | None = None  # of a variant: only faults that this one lacks count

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
        if self.plain:
            own = (fault for fault in verdict.faults if not self.shared(trial, fault))
            verdict.faults = [self.marked(fault) for fault in own]
        return outcome, verdict

    @property
    def label(self) -> str:
        return f"{self.api.name} on {self.backend.name}" if self.backend.label else self.api.name

    def shared(self, trial: Trial, fault: Fault) -> Fault | None:
        """The plain backend's fault in the same place."""
        if not self.plain:
            return None
        _, verdict = Suspect(self.plain, self.api, self.seconds).examine(
            trial, fault.at, alone=True
        )
        return next((each for each in verdict.faults if each.key.check == fault.key.check), None)

    def marked(self, fault: Fault) -> Fault:
        """As one of its variant alone, so that it and a fault of the plain backend stay apart."""
        traits = fault.key.traits | {ONLY_ON + self.backend.dialect.variant}
        return replace(fault, key=replace(fault.key, traits=traits))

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
