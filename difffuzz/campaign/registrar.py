"""Saving what a ledger has noted, and announcing it."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import reduce

from difffuzz.campaign.events import Emit, Found, Trouble, Widened
from difffuzz.campaign.history import is_back
from difffuzz.campaign.ledger import Ledger, Muting, Note, Recurred
from difffuzz.corpus.store import Corpus
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Environment, Finding, Heading
from difffuzz.model.verdict import Key

_SOURCE_LINE = re.compile(r'"[\w.]+":\d+')


class Registrar:
    def __init__(self, corpus: Corpus, emit: Emit) -> None:
        self._corpus, self._emit = corpus, emit
        self._headings: defaultdict[str, list[Heading]] = defaultdict(list)  # by op
        self._loaded: dict[str, dict[Key, Finding]] = {}  # by op
        self._firsts: dict[Hashable, str] = {}  # ids, by what gives a cause away
        self.mutings: defaultdict[str, Muting] = defaultdict(Muting)  # by op
        self.reported: dict[Key, bool] = {}  # whether it was new
        for heading in corpus.headings(self._on_damaged):
            self._headings[heading.key.op].append(heading)
            self._firsts[_sign(heading.key, heading.got)] = heading.same_as or heading.id

    def ledger(self, op: str) -> Ledger:
        """A copy, for one turn or one sighting."""
        ledger = Ledger(self._entries(op).values())
        ledger.muting.absorb(self.mutings[op])
        return ledger

    def record(self, op: str, muting: Muting, notes: Iterable[Note]) -> int:
        """What a ledger has learnt. Returns how many faults this run had not yet reported."""
        self.mutings[op].absorb(muting)
        before = len(self.reported)
        for note in notes:
            if isinstance(note, Finding):
                self._add(note)
            elif not isinstance(note, Recurred) or note.dtype or note.key not in self.reported:
                entry = note.applied_to(self._entries(note.key.op)[note.key])
                self._save(entry, note.applied_to, note.where)
        return len(self.reported) - before

    def report_again(self, key: Key, is_new: bool) -> None:
        """A finding of the run that this one resumes."""
        if entry := self._entries(key.op).get(key):
            self.reported[key] = is_new
            self._emit(Found(entry, is_new, self._corpus.path(entry.id), is_repeat=True))

    def _entries(self, op: str) -> dict[Key, Finding]:
        if op not in self._loaded:
            entries = self._corpus.load_these(self._headings[op], self._on_damaged)
            self._loaded[op] = {entry.key: entry for entry in entries}
        return self._loaded[op]

    def _on_damaged(self, problem: BadInput) -> None:
        self._emit(Trouble(str(problem)))

    def _add(self, finding: Finding) -> None:
        first = self._firsts.setdefault(_sign(finding.key, finding.fault.got), finding.id)
        finding = finding if first == finding.id else replace(finding, same_as=first)
        self._save(finding, lambda entry: reduce(Finding.also_seen, finding.seen, entry))

    def _save(
        self,
        finding: Finding,
        merge: Callable[[Finding], Finding],
        where: Environment | None = None,
    ) -> None:
        was_reported = finding.key in self.reported
        try:
            finding, is_new = self._corpus.save(finding, merge)
            found = Found(finding, is_new, self._corpus.path(finding.id), is_back(finding, where))
        except BadInput as problem:
            found = Found(finding, is_new=True, path=None)
            if not was_reported:
                self._emit(Trouble(f"{finding.id} is not saved: {problem}"))
        self._entries(finding.key.op)[finding.key] = finding
        self.reported.setdefault(finding.key, found.is_new)
        self._emit(Widened(finding) if was_reported else found)


def _sign(key: Key, got: str) -> Hashable:
    """Entries have one cause if they fail on one line of source, whatever their ops. So do two
    APIs of one op that fail alike on the same class of input, as one calls the other."""
    if key.symptom == "internal assertion" and (line := _SOURCE_LINE.search(got)):
        return key.library, line[0]
    return replace(key, api="")
