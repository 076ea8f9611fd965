"""What is known of the faults so far: their entries, and which sightings are theirs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.judge.traits import MODE
from difffuzz.model.finding import Environment, Extent, Finding
from difffuzz.model.verdict import Key

Likeness = tuple[Key, str | None]  # of a sighting: its key, and its dtype where that counts


class Recurred(NamedTuple):
    """A fault with an entry has shown, perhaps in a dtype of which the entry knows too little."""

    key: Key
    where: Environment
    dtype: str | None = None
    extent: Extent | None = None

    def applied_to(self, entry: Finding) -> Finding:
        return entry.also_in(self.dtype, self.extent) if self.dtype else entry


class Reproduced(NamedTuple):
    """An entry's own case has failed in an environment that the entry does not list."""

    key: Key
    where: Environment

    def applied_to(self, entry: Finding) -> Finding:
        return entry.also_seen(self.where)


Note = Finding | Recurred | Reproduced


@dataclass
class Muting:
    """What experiments have shown. A sighting with a trait more or less is shrunk afresh."""

    causes: dict[Likeness, Key] = field(default_factory=dict)  # the key that each shrank to
    dismissed: set[Likeness] = field(default_factory=set)  # derivatives of other faults
    failures: dict[Key, int] = field(default_factory=dict)  # to show a sighting again
    replayed: set[tuple[Key, str]] = field(default_factory=set)  # entries, by backend
    hangs: set[tuple[Key, str]] = field(default_factory=set)  # to steer away from, by backend

    def absorb(self, other: "Muting") -> None:
        for name, ours in vars(self).items():
            ours.update(getattr(other, name))


class Ledger:
    """It saves nothing: its `notes` are for a registrar."""

    def __init__(self, entries: Iterable[Finding]) -> None:
        self.entries = {entry.key: entry for entry in entries}
        self.muting = Muting()
        self.notes: list[Note] = []
        self._own = {
            (entry.key, dtype): entry.key
            for entry in self.entries.values()
            for dtype in (None, *(extent.dtype for extent in entry.extents))
        }

    def cause_of(self, failure: Failure) -> Key | None:
        """A sighting counts as a known one in reverse mode, if that entry shows in its mode too."""
        key, dtype = _likeness(failure)
        if cause := self._cause((key, dtype)):
            return cause
        in_reverse = frozenset(trait for trait in key.traits if not trait.startswith(MODE))
        if not (cause := self._cause((replace(key, traits=in_reverse), dtype))):
            return None
        is_shown = cause.order < key.order or failure.case.mode in self.entries[cause].modes
        return cause if is_shown else None

    def in_sibling(self, failure: Failure) -> Finding | None:
        """The entry that the same sighting has in another of its library's APIs for this op."""
        key, dtype = _likeness(failure)
        causes = (self._cause((replace(key, api=x.name), dtype)) for x in failure.trial.op.apis)
        return next((self.entries[cause] for cause in causes if cause), None)

    def hang_like(self, key: Key) -> Key | None:
        """A known hang whose traits this one has. Experiment would take too long here."""
        known = (each for each in self.entries if each.is_hang and each.traits <= key.traits)
        return next((each for each in known if replace(each, traits=key.traits) == key), None)

    def mute(self, failures: Iterable[Failure], cause: Key) -> None:
        self.muting.causes.update(dict.fromkeys(map(_likeness, failures), cause))

    def dismiss(self, failures: Iterable[Failure]) -> None:
        self.muting.dismissed.update(map(_likeness, failures))

    def is_dismissed(self, failure: Failure) -> bool:
        return _likeness(failure) in self.muting.dismissed

    def note(self, note: Note) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self.entries[note.key] = (
                note if isinstance(note, Finding) else note.applied_to(self.entries[note.key])
            )

    def _cause(self, likeness: Likeness) -> Key | None:
        cause = self.muting.causes.get(likeness)
        return cause if cause in self.entries else self._own.get(likeness)


def _likeness(failure: Failure) -> Likeness:
    """Each dtype of an elementwise op has kernels, and so wrong values, of its own."""
    key = failure.fault.key
    is_by_dtype = failure.trial.op.elementwise and key.is_numeric
    return key, failure.case.dtype if is_by_dtype else None
