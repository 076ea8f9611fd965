"""Counting what was tried, and how much of it could be judged."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal

from difffuzz.execute.backend_runner import Attempt
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.outcome import Refused
from difffuzz.model.verdict import Verdict

CallResult = Literal["right", "faulty", "unjudged", "refused", "avoided"]


@dataclass
class Statistics:
    cases: int = 0
    values: int = 0  # elements of results that were compared, each once
    refereed: int = 0  # of those, held to an exact value
    undecided: int = 0
    unspecified: int = 0  # values with no right answer, which do not count as refereed
    inherited: int = 0  # derivatives that are off where a lower order is already wrong
    inconclusive: int = 0  # values on which the other oracles could not rule
    estimated: Counter[str] = field(default_factory=Counter)  # those they ruled on, by their kind
    # By op, API with its backend, check, and `CallResult`.
    calls: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    tried: Counter[tuple[str, ...]] = field(default_factory=Counter)  # by `TriedKey`, then the same
    excused: Counter[str] = field(default_factory=Counter)  # values, by convention
    unconfirmed: Counter[str] = field(default_factory=Counter)  # failures seen only once, by API
    unexamined: Counter[str] = field(default_factory=Counter)  # seen when the time was up, by API

    def calls_that_were(self, *results: CallResult) -> int:
        return sum(calls for (*_, result), calls in self.calls.items() if result in results)

    def absorb(self, other: "Statistics") -> None:
        for name, ours in vars(self).items():
            if isinstance(ours, Counter):
                ours.update(getattr(other, name))
            else:
                setattr(self, name, ours + getattr(other, name))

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
            self.tried[op, library, release, check, result] += 1
            self.excused.update(verdict.excused)

        refereed = _union(each.refereed for each in verdicts)
        unspecified = _union(each.unspecified for each in verdicts) - refereed
        kinds = {kind for each in verdicts for kind in each.estimated}
        estimated = {x: _union(each.estimated.get(x, set()) for each in verdicts) for x in kinds}
        inconclusive = _union(each.inconclusive for each in verdicts)
        compared = _union([refereed, unspecified, inconclusive, *estimated.values()])
        has_wider = any(attempt.wider for attempt in attempts)
        was_screened = sum(bool(each.refereed) for each in verdicts) + has_wider > 1
        self.cases += any(attempt.outcome for attempt in attempts)
        self.values += prod(judge.shape) if was_screened else len(compared)
        self.refereed += len(refereed)
        self.unspecified += len(unspecified)
        self.undecided += len(_union(each.undecided for each in verdicts))
        self.inherited += len(_union(each.inherited for each in verdicts))
        self.inconclusive += len(inconclusive)
        self.estimated.update({kind: len(found) for kind, found in estimated.items() if found})


def _result_of(attempt: Attempt, verdict: Verdict) -> CallResult:
    if attempt.outcome is None:
        return "avoided"
    if isinstance(attempt.outcome, Refused):
        return "refused"
    return "faulty" if verdict.mismatches else "right" if verdict.is_judged else "unjudged"


def _union(sets: Iterable[set[int]]) -> set[int]:
    return set().union(*sets)
