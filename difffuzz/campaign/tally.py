"""Judging the calls of a case, and keeping count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

from difffuzz.backends.backend import Backend
from difffuzz.campaign.lane import Call
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.campaign.suspect import Suspect
from difffuzz.judge.trial import Trial
from difffuzz.model.outcome import Refused
from difffuzz.model.verdict import Verdict


class Sighting(NamedTuple):
    suspect: Suspect
    failure: Failure

    def attributed(self, plain: Backend | None) -> "Sighting":
        """What a variant shares with its plain backend is that one's fault, and is shrunk there."""
        if not plain:
            return self
        suspect, trial = replace(self.suspect, plain=plain), self.failure.trial
        if shared := suspect.shared(trial, self.failure.fault):
            return Sighting(Suspect(plain, suspect.api), Failure(trial, shared))
        return Sighting(suspect, Failure(trial, suspect.marked(self.failure.fault)))


@dataclass
class Tally:
    cases: int = 0
    values: int = 0  # elements of results that were compared, each once
    refereed: int = 0
    undecided: int = 0
    unspecified: int = 0  # values with no right answer, which do not count as refereed
    inherited: int = 0  # derivatives that are off where a lower order is already wrong
    # By op, API with its backend, check, and one of "right", "faulty", "refused" or "avoided".
    calls: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    tried: Counter[tuple[str, ...]] = field(default_factory=Counter)  # by `Subject`, then the same
    excused: Counter[str] = field(default_factory=Counter)  # values, by convention
    unconfirmed: Counter[str] = field(default_factory=Counter)  # faults seen only once, by API
    unexamined: Counter[str] = field(default_factory=Counter)  # seen when the time was up, by API

    @property
    def judged_anything(self) -> bool:
        return any(how in ("right", "faulty") for *_, how in self.calls)

    def absorb(self, other: "Tally") -> None:
        for name, ours in vars(self).items():
            if isinstance(ours, Counter):
                ours.update(getattr(other, name))
            else:
                setattr(self, name, ours + getattr(other, name))

    def judge(self, trial: Trial, calls: Sequence[Call]) -> list[Sighting]:
        sightings: list[Sighting] = []
        outcomes = [call.outcome for call in calls if call.outcome is not None]
        wider = [call.wider for call in calls if call.wider is not None]
        verdicts: list[Verdict] = []
        check = "gradient" if trial.case.derivatives else "value"
        for suspect, outcome, _ in calls:
            how = "avoided" if outcome is None else "refused"
            if outcome is not None and not isinstance(outcome, Refused):
                others = [*wider[:1], *(other for other in outcomes if other is not outcome)]
                verdicts.append(verdict := trial.judge(suspect.api, outcome, others))
                how = "faulty" if verdict.faults else "right"
                self.excused.update(verdict.excused)
                sightings += [Sighting(suspect, Failure(trial, fault)) for fault in verdict.faults]
            self.calls[trial.op.name, suspect.label, check, how] += 1
            library = suspect.api.library
            release = suspect.backend.environment.versions.get(library, "")
            self.tried[trial.op.name, library, release, check, how] += 1

        refereed = set().union(*(verdict.refereed for verdict in verdicts))
        unspecified = set().union(*(verdict.unspecified for verdict in verdicts)) - refereed
        was_screened = sum(bool(verdict.refereed) for verdict in verdicts) + bool(wider) > 1
        self.cases += bool(outcomes)
        self.values += prod(trial.shape) if was_screened else len(refereed | unspecified)
        self.refereed += len(refereed)
        self.unspecified += len(unspecified)
        self.undecided += len(set().union(*(verdict.undecided for verdict in verdicts)))
        self.inherited += len(set().union(*(verdict.inherited for verdict in verdicts)))
        return sightings
