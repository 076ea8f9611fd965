"""Saving what investigations have found, and announcing it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import reduce
from pathlib import Path

from difffuzz.corpus.history import is_a_regression
from difffuzz.corpus.store import Corpus
from difffuzz.investigate.events import CorpusEvent, Found, Trouble, Widened
from difffuzz.investigate.known import CorpusUpdate, DedupCache, KnownFailures, Recurred
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Environment, Finding, Heading
from difffuzz.model.verdict import Key
from difffuzz.triage.signs import sign_of_cause


class CorpusWriter:
    """The one part of a run that touches the corpus. It reads an op's entries on first use."""

    def __init__(
        self,
        corpus: Corpus,
        emit: Callable[[CorpusEvent], None],
        before_adding: Callable[[], None] = lambda: None,
    ) -> None:
        """`before_adding` can write `reported` down. An entry that is saved just before a kill is
        then still new when the run is resumed."""
        self._corpus, self._emit, self._before_adding = corpus, emit, before_adding
        self._unsaved: set[Key] = set()
        self._headings: defaultdict[str, list[Heading]] = defaultdict(list)  # by op
        self._loaded: dict[str, dict[Key, Finding]] = {}  # by op
        self._firsts: dict[Hashable, str] = {}  # ids, by what gives a cause away
        self.caches: defaultdict[str, DedupCache] = defaultdict(DedupCache)  # by op
        self.reported: dict[Key, bool] = {}  # whether it was new
        for heading in corpus.headings(self._on_damaged):
            self._headings[heading.key.op].append(heading)
            if not heading.mismatch.caveat:
                sign = sign_of_cause(heading.key, heading.mismatch.got)
                self._firsts[sign] = heading.same_as or heading.id

    def known(self, op: str) -> KnownFailures:
        """A copy, for one task."""
        known = KnownFailures(self._entries(op).values())
        known.cache.absorb(self.caches[op])
        return known

    def record(self, op: str, cache: DedupCache, updates: Iterable[CorpusUpdate]) -> None:
        """What a task has learnt."""
        self.caches[op].absorb(cache)
        for update in updates:
            if isinstance(update, Finding):
                self._add(update)
            elif (
                not isinstance(update, Recurred) or update.dtype or update.key not in self.reported
            ):
                entry = update.applied_to(self._entries(update.key.op)[update.key])
                self._save(entry, update.applied_to, update.where)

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
        is_new = finding.key not in self._entries(finding.key.op)
        if is_new:
            self.reported[finding.key] = True
            self._before_adding()
        path: Path | None = self._corpus.path(finding.id)
        try:
            finding, is_new = self._corpus.save(finding, merge)
            self._unsaved.discard(finding.key)
        except BadInput as problem:
            if not was_reported:
                done = "saved" if is_new else "updated"
                self._emit(Trouble(f"{finding.id} is not {done}: {problem}"))
            if is_new:
                self._unsaved.add(finding.key)
        path = None if finding.key in self._unsaved else path
        self._entries(finding.key.op)[finding.key] = finding
        if was_reported:
            self._emit(Widened(finding, path))
        else:
            self.reported[finding.key] = is_new
            self._emit(Found(finding, is_new, path, is_a_regression(finding, where)))
