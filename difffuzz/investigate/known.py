"""What is known of an op's faults so far: their entries, and which failures lead to each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import NamedTuple

from difffuzz.execute.failure import Failure
from difffuzz.judge.traits import MODE, coarsened
from difffuzz.model.finding import Environment, FailingRange, Finding
from difffuzz.model.verdict import USER, Key
from difffuzz.ops.op import Op

# Traits, for a key that would otherwise be taken: by no fault, or by one that has been mended.
NO_CAVEAT, ANOTHER = "no-caveat", "another:"

DedupKey = tuple[Key, str | None]  # of a failure: its key, and its dtype where that counts


class Recurred(NamedTuple):
    """A fault with an entry has shown, perhaps in a dtype of which the entry knows too little."""

    key: Key
    where: Environment
    dtype: str | None = None
    extent: FailingRange | None = None

    def applied_to(self, entry: Finding) -> Finding:
        return entry.also_in(self.dtype, self.extent) if self.dtype else entry


class Reproduced(NamedTuple):
    """An entry's own case has failed in an environment that the entry does not list."""

    key: Key
    where: Environment

    def applied_to(self, entry: Finding) -> Finding:
        return entry.also_seen(self.where)


CorpusUpdate = Finding | Recurred | Reproduced


@dataclass
class DedupCache:
    """What experiments have shown. A failure with a trait more or less is shrunk afresh."""

    shrank_to: dict[DedupKey, Key] = field(default_factory=dict)
    inherited: set[DedupKey] = field(default_factory=set)  # derivatives of other faults
    unconfirmed: dict[Key, int] = field(default_factory=dict)  # how often it did not show again
    replayed: set[tuple[Key, str]] = field(default_factory=set)  # entries, by backend
    is_mended: dict[Key, bool] = field(default_factory=dict)  # of a stand-in's entries
    slow: set[tuple[Key, str]] = field(default_factory=set)  # hung more than once, by backend
    timeouts: dict[tuple[str, str], int] = field(default_factory=dict)  # on long arrays, by API
    # Of programs: how many shrinks have ended at an entry, by the traits of what they ended with.
    reached: dict[tuple[Key, frozenset[str]], int] = field(default_factory=dict)
    rewrites: dict[str, int] = field(default_factory=dict)  # how often each has been seen

    def absorb(self, other: "DedupCache") -> None:
        for name, ours in vars(self).items():
            ours.update(getattr(other, name))


class KnownFailures:
    """Says whether a failure is one that has been met. Most are, and need no shrinking.

    A task works on its own copy. That saves nothing: its `updates` go to the `CorpusWriter`.
    """

    def __init__(self, entries: Iterable[Finding]) -> None:
        every = list(entries)
        self.entries = {entry.key: entry for entry in every if not entry.mismatch.caveat}
        self._of_no_fault = {entry.key for entry in every if entry.mismatch.caveat}
        self.cache = DedupCache()
        self.updates: list[CorpusUpdate] = []
        self._own = {
            (entry.key, dtype): entry.key
            for entry in self.entries.values()
            for dtype in (None, *(extent.dtype for extent in entry.extents))
        }

    def entry_of(self, failure: Failure) -> Key | None:
        """A failure counts as a known one in reverse mode, if that entry shows in its mode too."""
        key, dtype = _dedup_key(failure)
        if entry := self._lookup((key, dtype)):
            return entry
        in_reverse = frozenset(trait for trait in key.traits if not trait.startswith(MODE))
        if not (entry := self._lookup((replace(key, traits=in_reverse), dtype))):
            return None
        is_shown = entry.order < key.order or failure.case.mode in self.entries[entry].modes
        return entry if is_shown else None

    def key_of_entry(self, op: Op, key: Key) -> Key:
        """For a shrunk failure. A fault must not hide behind an entry that is to be expected."""
        key = replace(key, traits=coarsened(op, key.traits))
        key = replace(key, traits=key.traits | {NO_CAVEAT}) if key in self._of_no_fault else key
        others = (replace(key, traits=key.traits | {f"{ANOTHER}{n}"}) for n in count(1))
        return next(x for x in chain([key], others) if not self.cache.is_mended.get(x))

    def set_aside_mended(self, still_fails: Callable[[Finding], bool]) -> None:
        """A user's function changes between runs, and a new fault must not pass for an old one."""
        for key, entry in list(self.entries.items()):
            if key.library == USER and key not in self.cache.is_mended:
                self.cache.is_mended[key] = not still_fails(entry)
            if self.cache.is_mended.get(key):
                del self.entries[key]

    def in_sibling(self, failure: Failure) -> Finding | None:
        """The entry that the same failure has in another of its library's APIs for this op."""
        key, dtype = _dedup_key(failure)
        found = (self._lookup((replace(key, api=x.name), dtype)) for x in failure.judge.op.apis)
        return next((self.entries[each] for each in found if each), None)

    def hang_like(self, key: Key) -> Key | None:
        """A known hang whose traits this one has. Experiment would take too long here."""
        known = (each for each in self.entries if each.is_hang and each.traits <= key.traits)
        return next((each for each in known if replace(each, traits=key.traits) == key), None)

    def remember(self, failures: Iterable[Failure], entry: Key) -> None:
        self.cache.shrank_to.update(dict.fromkeys(map(_dedup_key, failures), entry))

    def remember_as_inherited(self, failures: Iterable[Failure]) -> None:
        self.cache.inherited.update(map(_dedup_key, failures))

    def is_inherited(self, failure: Failure) -> bool:
        return _dedup_key(failure) in self.cache.inherited

    def update(self, update: CorpusUpdate) -> None:
        if update not in self.updates:
            self.updates.append(update)
            key = update.key
            self.entries[key] = (
                update if isinstance(update, Finding) else update.applied_to(self.entries[key])
            )

    def _lookup(self, dedup_key: DedupKey) -> Key | None:
        entry = self.cache.shrank_to.get(dedup_key)
        return next((x for x in (entry, self._own.get(dedup_key)) if x in self.entries), None)


def _dedup_key(failure: Failure) -> DedupKey:
    """Each dtype of an elementwise op has kernels, and so wrong values, of its own."""
    key = failure.mismatch.key
    is_by_dtype = failure.judge.op.elementwise and key.is_numeric
    return key, failure.case.dtype if is_by_dtype else None
