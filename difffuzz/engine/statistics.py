"""Counting what was tried, and how much of it could be judged."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal

from difffuzz.execute.backend_runner import Attempt
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.outcome import Obstructed, Outcome, Refused
from difffuzz.model.program import PROGRAM
from difffuzz.model.verdict import Verdict
from difffuzz.programs.baseline import Baseline
from difffuzz.programs.compiling import ProgramOutcome
from difffuzz.programs.judge import Comparison

CallResult = Literal["right", "faulty", "expected", "unjudged", "refused", "obstructed", "avoided"]
JUDGED: tuple[CallResult, ...] = ("right", "faulty", "expected")
MAX_REASONS = 50  # that are kept of each kind; a message may hold any shape or number


@dataclass
class Statistics:
    cases: int = 0
    values: int = 0  # elements of results that were compared, each once
    refereed: int = 0  # of those, held to an exact value
    undecided: int = 0
    unspecified: int = 0  # values with no right answer, which do not count as refereed
    shared: int = 0  # failures that the run's baseline has too
    inherited: int = 0  # derivatives that are off where a lower order is already wrong
    inconclusive: int = 0  # values on which the other oracles could not rule
    estimated: Counter[str] = field(default_factory=Counter)  # those they ruled on, by their kind
    # By op, API with its backend, check, and `CallResult`.
    calls: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    tried: Counter[tuple[str, ...]] = field(default_factory=Counter)  # by `TriedKey`, then the same
    excused: Counter[str] = field(default_factory=Counter)  # values, by convention
    unconfirmed: Counter[str] = field(default_factory=Counter)  # failures seen only once, by API
    unexamined: Counter[str] = field(default_factory=Counter)  # seen when the time was up, by API
    expected: Counter[tuple[str, str]] = field(default_factory=Counter)  # calls, by caveat and link
    incidents: Counter[str] = field(default_factory=Counter)  # what the machine did, in words
    judged_on: Counter[str] = field(default_factory=Counter)  # calls, by backend
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)  # for the others, by backend
    refusals: Counter[str] = field(default_factory=Counter)  # by a user's function, by its words

    def calls_that_were(self, *results: CallResult) -> int:
        return sum(calls for (*_, result), calls in self.calls.items() if result in results)

    def absorb(self, other: "Statistics") -> None:
        for name, ours in vars(self).items():
            if isinstance(ours, Counter):
                ours.update(getattr(other, name))
            else:
                setattr(self, name, ours + getattr(other, name))
        self.incidents = Counter(dict(self.incidents.most_common(MAX_REASONS)))
        self.refusals = Counter(dict(self.refusals.most_common(MAX_REASONS)))
        self.reasons = Counter(dict(self._unjudged_backends()[:MAX_REASONS]))

    def why_nothing_was_judged(self) -> dict[str, str]:
        """For each backend on which that is so, the commonest reason."""
        return {backend: why for (backend, why), _ in reversed(self._unjudged_backends())}

    def _unjudged_backends(self) -> list[tuple[tuple[str, str], int]]:
        return [each for each in self.reasons.most_common() if not self.judged_on[each[0][0]]]

    def count_case(
        self, judge: CaseJudge, attempts: Sequence[Attempt], verdicts: Sequence[Verdict]
    ) -> None:
        """A verdict for each attempt. A value counts once, however many libraries gave it."""
        op, check = judge.op.name, "gradient" if judge.case.derivatives else "value"
        for attempt, verdict in zip(attempts, verdicts, strict=True):
            implementation, result = attempt.implementation, _result_of(attempt, verdict)
            library = implementation.api.library
            release = implementation.backend.environment.versions.get(library, "")
            self.calls[op, implementation.label, check, result] += 1
            if not implementation.api.original:
                self.tried[op, library, release, check, result] += 1
            elif isinstance(attempt.outcome, Refused) and result == "refused":
                message = re.sub(r"\b\d+\b", "N", attempt.outcome.message)[:160]
                self.refusals[f"{implementation.api.function} raises {message}"] += 1
            self.excused.update(verdict.excused)
            self._count_why(
                implementation.backend.name, attempt.outcome, verdict, verdict.is_judged
            )

        refereed = _union(each.refereed for each in verdicts)
        unspecified = _union(each.unspecified for each in verdicts) - refereed
        kinds = {kind for each in verdicts for kind in each.estimated}
        estimated = {x: _union(each.estimated.get(x, set()) for each in verdicts) for x in kinds}
        inconclusive = _union(each.inconclusive for each in verdicts)
        compared = _union([refereed, unspecified, inconclusive, *estimated.values()])
        has_wider = any(x.wider or x.implementation.api.original for x in attempts)
        was_screened = sum(bool(each.refereed) for each in verdicts) + has_wider > 1
        self.cases += any(attempt.outcome for attempt in attempts)
        self.values += prod(judge.shape) if was_screened else len(compared)
        self.refereed += len(refereed)
        self.unspecified += len(unspecified)
        self.undecided += len(_union(each.undecided for each in verdicts))
        self.inherited += len(_union(each.inherited for each in verdicts))
        self.inconclusive += len(inconclusive)
        self.estimated.update({kind: len(found) for kind, found in estimated.items() if found})

    def count_program(
        self, baseline: Baseline, outcome: ProgramOutcome, comparison: Comparison, layer: str = ""
    ) -> None:
        """One that was compiled only up to a `layer` gets a row of its own."""
        backend, dialect = baseline.backend, baseline.backend.dialect
        check = "gradient" if baseline.program.differentiated else "value"
        result = _result_of_program(outcome, comparison)
        self.cases += 1
        label = f"{backend.name}, {layer} only" if layer else backend.name
        self.calls[PROGRAM, label, check, result] += 1
        self.tried[
            PROGRAM, dialect.name, backend.environment.versions[dialect.name], check, result
        ] += 1
        self.values += comparison.compared
        if comparison.is_undefined:
            self.unspecified += comparison.compared
        else:
            self.inconclusive += comparison.undecided
            self.estimated["relation"] += comparison.compared - comparison.undecided
        refusal = outcome if isinstance(outcome, Refused) else None
        self._count_why(backend.name, refusal, Verdict(), is_judged=result in JUDGED)

    def _count_why(
        self, backend: str, outcome: Outcome | None, verdict: Verdict, is_judged: bool
    ) -> None:
        caveats = (each.caveat for each in verdict.expected)
        self.expected.update({(caveat.name, caveat.link) for caveat in caveats if caveat})
        if isinstance(outcome, Obstructed):
            self.incidents[f"{backend}: {outcome.message}"] += 1
        if is_judged:
            self.judged_on[backend] += 1
        elif outcome and not self.judged_on[backend]:
            self.reasons[backend, _why_unjudged(outcome, verdict)] += 1


def _why_unjudged(outcome: Outcome, verdict: Verdict) -> str:
    if isinstance(outcome, Obstructed):
        return outcome.message
    if isinstance(outcome, Refused):
        return f"it raises {outcome.message}"
    return "the result has no right value" if verdict.unspecified else "no oracle could rule"


def _result_of(attempt: Attempt, verdict: Verdict) -> CallResult:
    if attempt.outcome is None:
        return "avoided"
    if isinstance(attempt.outcome, Refused):
        return "obstructed" if isinstance(attempt.outcome, Obstructed) else "refused"
    if verdict.all_mismatches:
        return "faulty" if verdict.mismatches else "expected"
    return "right" if verdict.is_judged else "unjudged"


def _result_of_program(outcome: ProgramOutcome, comparison: Comparison) -> CallResult:
    if isinstance(outcome, Refused):
        return "obstructed" if isinstance(outcome, Obstructed) else "refused"
    if comparison.mismatch:
        return "faulty"
    return "unjudged" if comparison.undecided or comparison.is_undefined else "right"


def _union(sets: Iterable[set[int]]) -> set[int]:
    return set().union(*sets)
