"""What a run knows of the faults so far: their entries, and which sightings are theirs."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce

from difffuzz.campaign.events import Emit, Found, Trouble, Widened
from difffuzz.campaign.history import is_back
from difffuzz.campaign.shrinking.candidates import Failure
from difffuzz.corpus.store import Corpus
from difffuzz.judge.traits import MODE
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Environment, Extent, Finding
from difffuzz.model.verdict import Key


class Ledger:
    def __init__(self, corpus: Corpus, emit: Emit) -> None:
        self._corpus, self._emit = corpus, emit
        saved = corpus.load(lambda problem: emit(Trouble(str(problem))))
        self.entries = {finding.key: finding for finding in saved}
        self._reported: set[Key] = set()
        self._firsts = {_without_api(each.key): each.same_as or each.id for each in saved}
        # From each sighting to the key that it shrank to. This is what mutes a known fault, and it
        # rests on experiment: one with a trait more or less is shrunk afresh.
        self._causes: dict[tuple[Key, str | None], Key] = {
            (each.key, dtype): each.key
            for each in saved
            for dtype in (None, *(x.dtype for x in each.extents))
        }
        self._dismissed: set[tuple[Key, str | None]] = set()  # derivatives of other faults

    def cause_of(self, failure: Failure) -> Key | None:
        """A sighting counts as a known one in reverse mode, if that entry shows in its mode too."""
        key, dtype = _likeness(failure)
        if cause := self._causes.get((key, dtype)):
            return cause
        in_reverse = frozenset(trait for trait in key.traits if not trait.startswith(MODE))
        cause = self._causes.get((replace(key, traits=in_reverse), dtype))
        if cause not in self.entries:
            return None
        is_shown = cause.order < key.order or failure.case.mode in self.entries[cause].modes
        return cause if is_shown else None

    def in_sibling(self, failure: Failure) -> Finding | None:
        """The entry that the same sighting has in another of its library's APIs for this op."""
        key, dtype = _likeness(failure)
        causes = (
            self._causes.get((replace(key, api=x.name), dtype)) for x in failure.trial.op.apis
        )
        return next((self.entries[cause] for cause in causes if cause in self.entries), None)

    def hang_like(self, key: Key) -> Key | None:
        """A known hang whose traits this one has. Experiment would take too long here."""
        known = (each for each in self.entries if each.is_hang and each.traits <= key.traits)
        return next((each for each in known if replace(each, traits=key.traits) == key), None)

    def mute(self, failures: Iterable[Failure], cause: Key) -> None:
        self._causes.update(dict.fromkeys(map(_likeness, failures), cause))

    def dismiss(self, failures: Iterable[Failure]) -> None:
        self._dismissed.update(map(_likeness, failures))

    def is_dismissed(self, failure: Failure) -> bool:
        return _likeness(failure) in self._dismissed

    def add(self, finding: Finding) -> None:
        # Where two APIs of one op fail alike on the same class of input, one calls the other.
        first = self._firsts.setdefault(_without_api(finding.key), finding.id)
        finding = finding if first == finding.id else replace(finding, same_as=first)
        self._save(finding, lambda entry: reduce(Finding.also_seen, finding.seen, entry))

    def recur(self, key: Key, where: Environment, dtype: str | None, extent: Extent | None) -> None:
        def widen(entry: Finding) -> Finding:
            return entry.also_in(dtype, extent) if dtype else entry

        if key not in self._reported or dtype:
            self._save(widen(self.entries[key]), widen, where)

    def also_seen(self, key: Key, where: Environment) -> None:
        self._save(self.entries[key].also_seen(where), lambda entry: entry.also_seen(where))

    def _save(
        self,
        finding: Finding,
        merge: Callable[[Finding], Finding],
        where: Environment | None = None,
    ) -> None:
        was_reported = finding.key in self._reported
        try:
            finding, is_new = self._corpus.save(finding, merge)
            found = Found(finding, is_new, self._corpus.path(finding.id), is_back(finding, where))
        except BadInput as problem:
            found = Found(finding, is_new=True, path=None)
            if not was_reported:
                self._emit(Trouble(f"{finding.id} is not saved: {problem}"))
        self.entries[finding.key] = finding
        self._reported.add(finding.key)
        self._emit(Widened(finding) if was_reported else found)


def _likeness(failure: Failure) -> tuple[Key, str | None]:
    """Each dtype of an elementwise op has kernels, and so wrong values, of its own."""
    key = failure.fault.key
    is_by_dtype = failure.trial.op.elementwise and key.is_numeric
    return key, failure.case.dtype if is_by_dtype else None


def _without_api(key: Key) -> Key:
    return replace(key, api="")
