"""Saving what investigations have found, and announcing it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import reduce

from difffuzz.corpus.history import is_back
from difffuzz.corpus.store import Corpus
from difffuzz.investigate.events import CorpusEvent, Found, Trouble, Widened
from difffuzz.investigate.known import CorpusUpdate, DedupCache, KnownFailures, Recurred
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Environment, Finding, Heading
from difffuzz.model.verdict import Key
from difffuzz.triage.causes import sign_of_cause


class CorpusWriter:
    """The one part of a run that touches the corpus. It reads an op's entries on first use."""

    def __init__(self, corpus: Corpus, emit: Callable[[CorpusEvent], None]) -> None:
        self._corpus, self._emit = corpus, emit
        self._headings: defaultdict[str, list[Heading]] = defaultdict(list)  # by op
        self._loaded: dict[str, dict[Key, Finding]] = {}  # by op
        self._firsts: dict[Hashable, str] = {}  # ids, by what gives a cause away
        self.caches: defaultdict[str, DedupCache] = defaultdict(DedupCache)  # by op
        self.reported: dict[Key, bool] = {}  # whether it was new
        for heading in corpus.headings(self._on_damaged):
            self._headings[heading.key.op].append(heading)
            self._firsts[sign_of_cause(heading.key, heading.got)] = heading.same_as or heading.id

    def known(self, op: str) -> KnownFailures:
        """A copy, for one task."""
        known = KnownFailures(self._entries(op).values())
        known.cache.absorb(self.caches[op])
        return known

    def record(self, op: str, cache: DedupCache, updates: Iterable[CorpusUpdate]) -> int:
        """What a task has learnt. Returns how many faults this run had not yet reported."""
        self.caches[op].absorb(cache)
        before = len(self.reported)
        for update in updates:
            if isinstance(update, Finding):
                self._add(update)
            elif (
                not isinstance(update, Recurred) or update.dtype or update.key not in self.reported
            ):
                entry = update.applied_to(self._entries(update.key.op)[update.key])
                self._save(entry, update.applied_to, update.where)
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
        first = self._firsts.setdefault(
            sign_of_cause(finding.key, finding.mismatch.got), finding.id
        )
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
