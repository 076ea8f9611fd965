"""Putting a run's findings with their causes, and saying which of them to show."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from difffuzz.backends.pool import Pool
from difffuzz.backends.spec import Spec
from difffuzz.corpus.links import Link, read_links, write_links
from difffuzz.corpus.store import Corpus
from difffuzz.investigate.events import Found, OnBaseline
from difffuzz.model.errors import BadInput
from difffuzz.model.finding import Decision, Entry, Finding
from difffuzz.replay.entries import replay_in
from difffuzz.triage.causes import causes, grouped
from difffuzz.triage.kin import kin_of
from difffuzz.triage.linker import Linker
from difffuzz.triage.priority import LEVELS, Level, priority
from difffuzz.triage.probe import Prober


class Sorter:
    """It goes by what entries record. Only a marked cause is worth starting a library for."""

    def __init__(
        self,
        corpus: Corpus,
        pool: Pool,
        least: Level,
        baseline: Spec | None,
        warn: Callable[[object], None],
    ) -> None:
        self._corpus, self._pool, self._warn = corpus, pool, warn
        self._least, self._baseline = least, baseline
        self._new_links: list[Link] = []
        self._met: set[object] = set()  # the kin whose entries the linker has been shown

    def sort(self, found: Found) -> Found:
        finding = found.finding
        is_too_low = LEVELS.index(priority(finding).priority) > LEVELS.index(self._least)
        is_too_low &= not finding.mismatch.caveat or self._least != "low"
        if found.is_new:
            self._link(finding)
        on_baseline = None if is_too_low else self._on_baseline(finding)
        decision = self._decisions().get(self._linker.groups.of(finding.id))
        return replace(found, decision=decision, is_too_low=is_too_low, on_baseline=on_baseline)

    def by_cause(self, found: Sequence[Found]) -> list[Found]:
        """Ranked, and each with the id of the first of them that has its cause."""
        if not found:
            return []
        by_id = {each.finding.id: each for each in found}
        self._entries.update((id, each.finding) for id, each in by_id.items())
        groups = set(map(self._linker.groups.of, by_id))
        related = [x for x in self._entries.values() if self._linker.groups.of(x.id) in groups]
        return [
            replace(by_id[x.id], cause=cause.leader.id, decision=cause.decision)
            for cause in causes(related, [*self._old_links, *self._new_links])
            for x in cause.entries
            if x.id in by_id
        ]

    def save_links(self) -> None:
        if self._new_links and not self._corpus.only_grows:
            damage: list[BadInput] = []
            links = {*read_links(self._corpus, damage.append), *self._new_links}
            try:
                if not damage:  # a file that cannot be read is left alone
                    write_links(self._corpus, links)
            except BadInput as problem:
                self._warn(problem)

    def _link(self, finding: Finding) -> None:
        linker, marked = self._linker, self._decisions()
        if (kin := kin_of(finding)) not in self._met:
            self._met.add(kin)
            for other in self._entries.values():
                if other.id != finding.id and kin_of(other) == kin:
                    linker.remember(other)
        self._entries[finding.id] = finding
        if finding.same_as in self._entries:
            linker.groups.join(finding.id, str(finding.same_as))
        self._new_links += linker.link(finding, lambda x: linker.groups.of(x.id) in marked)

    def _decisions(self) -> dict[str, Decision]:
        """By group."""
        return {self._linker.groups.of(id): decision for id, decision in self._marks.items()}

    def _on_baseline(self, finding: Finding) -> OnBaseline | None:
        if not self._baseline:
            return None
        (replayed,) = replay_in(self._pool, replace(finding, status="open"), [self._baseline])
        if replayed.is_faulty:
            return "fails"
        return "passes" if replayed.state == "fixed" else "unknown"

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        """The run itself warns of those that are damaged."""
        return {each.id: each for each in self._corpus.headings(lambda problem: None)}

    @cached_property
    def _marks(self) -> dict[str, Decision]:
        return {id: each.decision for id, each in self._entries.items() if each.decision}

    @cached_property
    def _old_links(self) -> list[Link]:
        return read_links(self._corpus, self._warn)

    @cached_property
    def _linker(self) -> Linker:
        groups = grouped(self._entries.values(), self._old_links)
        return Linker(Prober(self._pool, self._warn), groups)
