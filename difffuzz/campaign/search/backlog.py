"""Sightings that wait to be looked into."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from difffuzz.judge import traits
from difffuzz.model.case import Case
from difffuzz.model.verdict import SEVERITIES, Fault, Key

MOST_ALIKE = 3  # are kept, as the first may not show again


class Lead(NamedTuple):
    """A sighting, as plain data that any job can follow up."""

    backend: str
    is_slow: bool  # the backend compiles
    case: Case
    fault: Fault


class Backlog:
    def __init__(self, leads: Iterable[Lead] = ()) -> None:
        self._waiting: list[Lead] = []
        self.add(leads)

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Lead]:
        """The most urgent first."""
        return iter(self._waiting)

    @property
    def has_hang(self) -> bool:
        return any(each.fault.key.is_hang for each in self._waiting)

    @property
    def has_only_slight(self) -> bool:
        return all(traits.SLIGHT in each.fault.key.traits for each in self._waiting)

    def add(self, leads: Iterable[Lead]) -> None:
        counts: Counter[tuple[Key, str, str]] = Counter()
        kept = []
        for each in (*self._waiting, *leads):
            kind = each.fault.key, each.case.dtype, each.backend
            counts[kind] += 1
            kept += [each] if counts[kind] <= MOST_ALIKE else []
        self._waiting = sorted(kept, key=_urgency)

    def take_all(self) -> tuple[Lead, ...]:
        taken, self._waiting = self._waiting, []
        return tuple(taken)


def _urgency(lead: Lead) -> tuple[int, ...]:
    """Quick shrinks first, so that the first report comes soon; then the worst and the plainest.

    Derivatives have many minor faults, which must not keep a slow backend waiting.
    """
    key, severity = lead.fault.key, SEVERITIES.index(lead.fault.severity)
    is_slight = traits.SLIGHT in key.traits
    is_minor = key.order > 1 and severity > SEVERITIES.index("wrong")
    return is_slight, is_minor, lead.is_slow, key.is_hang, key.order, severity, len(key.traits)
