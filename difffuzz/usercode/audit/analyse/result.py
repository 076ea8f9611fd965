"""What an audit found, before it is shown or turned into JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from difffuzz.investigate.events import Found
from difffuzz.model.verdict import SEVERITIES, Key
from difffuzz.usercode.audit.analyse.clean.explanation import Explanation
from difffuzz.usercode.audit.records import Observation, Place, RecordedOrigin


class Nonfinite(NamedTuple):
    origin: RecordedOrigin
    explanation: Explanation


@dataclass(frozen=True)
class WrongCall:
    """A line of the program on which a finding showed, with that call's own numbers."""

    place: str
    got: str
    want: str


@dataclass
class Audit:
    found: dict[Key, Found] = field(default_factory=dict)
    wrong_calls: dict[Key, list[WrongCall]] = field(default_factory=lambda: defaultdict(list))
    calls: int = 0
    judged: int = 0  # a sample of the calls that are not counted in `unjudged`
    gradients: int = 0
    unjudged: Counter[tuple[str, str]] = field(default_factory=Counter)  # by API and reason
    expected: dict[tuple[str, str], str] = field(default_factory=dict)  # why, by place and API
    observations: list[Observation] = field(default_factory=list)
    nonfinite: list[Nonfinite] = field(default_factory=list)
    # Whether each pair of a place and an API had a call judged.
    pairs: dict[tuple[Place, str], bool] = field(default_factory=dict)
    compared: int = 0
    checked: list[str] = field(default_factory=list)

    @property
    def ranked(self) -> list[Found]:
        return sorted(
            self.found.values(), key=lambda x: SEVERITIES.index(x.finding.mismatch.severity)
        )

    @property
    def observed_faults(self) -> list[list[Observation]]:
        """The observations of each, one for each line."""
        faults: dict[str, dict[object, Observation]] = defaultdict(dict)
        for each in sorted(self.observations, key=lambda each: each.severity == "precision"):
            faults[each.summary].setdefault(each.place[:2], each)
        return [list(by_line.values()) for by_line in faults.values()]

    @property
    def ok(self) -> bool:
        mismatches = (each.finding.mismatch for each in self.found.values())
        severities = [each.severity for each in mismatches if each.is_proven]
        return all(
            x == "precision" for x in [*severities, *(x.severity for x in self.observations)]
        )
