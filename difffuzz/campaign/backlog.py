"""Sightings that wait to be looked into."""

from collections import Counter
from collections.abc import Iterable, Iterator

from difffuzz.campaign.tally import Sighting
from difffuzz.judge import traits
from difffuzz.model.verdict import SEVERITIES, Key

MOST_ALIKE = 3  # are kept, as the first may not show again


class Backlog:
    def __init__(self, sightings: Iterable[Sighting] = ()) -> None:
        self._waiting: list[Sighting] = []
        self.add(sightings)

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Sighting]:
        return iter(self._waiting)

    @property
    def has_hang(self) -> bool:
        return any(each.failure.fault.key.is_hang for each in self._waiting)

    @property
    def has_only_slight(self) -> bool:
        return all(traits.SLIGHT in each.failure.fault.key.traits for each in self._waiting)

    def add(self, sightings: Iterable[Sighting]) -> None:
        counts: Counter[tuple[Key, str, str]] = Counter()
        kept = []
        for each in (*self._waiting, *sightings):
            kind = each.failure.fault.key, each.failure.case.dtype, each.suspect.backend.name
            counts[kind] += 1
            kept += [each] if counts[kind] <= MOST_ALIKE else []
        self._waiting = sorted(kept, key=_urgency)

    def pop(self) -> Sighting:
        return self._waiting.pop(0)


def _urgency(sighting: Sighting) -> tuple[int, ...]:
    """Quick shrinks first, so that the first report comes soon; then the worst and the plainest.

    Derivatives have many minor faults, which must not keep a slow backend waiting.
    """
    suspect, failure = sighting
    key, severity = failure.fault.key, SEVERITIES.index(failure.fault.severity)
    is_slow, is_slight = bool(suspect.backend.dialect.compiles), traits.SLIGHT in key.traits
    is_minor = key.order > 1 and severity > SEVERITIES.index("wrong")
    return is_slight, is_minor, is_slow, key.is_hang, key.order, severity, len(key.traits)
