"""What an audit found, before it is shown or turned into JSON."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from difffuzz.investigate.events import Found
from difffuzz.model.verdict import SEVERITIES, Key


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

    @property
    def ranked(self) -> list[Found]:
        return sorted(
            self.found.values(), key=lambda x: SEVERITIES.index(x.finding.mismatch.severity)
        )

    @property
    def ok(self) -> bool:
        mismatches = (each.finding.mismatch for each in self.found.values())
        return all(each.severity == "precision" for each in mismatches if each.is_proven)
