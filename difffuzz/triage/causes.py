"""Entries in groups that have one cause, in the order in which they are worth reading."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from difffuzz.corpus.links import Link, read_links
from difffuzz.corpus.store import Corpus, OnDamaged
from difffuzz.model.finding import Decision, Entry, Heading
from difffuzz.triage.priority import rank

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class Cause(Generic[E]):
    leader: E
    others: Sequence[E]

    @property
    def entries(self) -> list[E]:
        return [self.leader, *self.others]

    @property
    def decision(self) -> Decision | None:
        """Marking one entry marks its cause."""
        return next((each.decision for each in self.entries if each.decision), None)


class Groups:
    """Disjoint sets of ids."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}

    def of(self, id: str) -> str:
        while (parent := self._parents.get(id, id)) != id:
            self._parents[id] = self._parents.get(parent, parent)
            id = self._parents[id]
        return id

    def join(self, id: str, other: str) -> None:
        self._parents[self.of(id)] = self.of(other)


def grouped(entries: Iterable[E], links: Iterable[Link]) -> Groups:
    """An entry's `same_as` overrules its own links, and if that is its own id, all links to it.

    People edit these, so they may dangle or go round. A fault and what is to be expected are never
    one cause, or one would hide the other.
    """
    by_id, groups = {each.id: each for each in entries}, Groups()
    pairs = [(each.id, each.same_as) for each in by_id.values()]
    for id, other, _ in links:
        if (
            id in by_id
            and other in by_id
            and not by_id[id].same_as
            and by_id[other].same_as != other
        ):
            pairs.append((id, other))
    for id, target in pairs:
        if target in by_id and bool(by_id[id].mismatch.caveat) == bool(
            by_id[target].mismatch.caveat
        ):
            groups.join(id, target)
    return groups


def causes(entries: Iterable[E], links: Iterable[Link] = ()) -> list[Cause[E]]:
    """Ranked. Under one rule of priority, a library's op drops a step each time that it comes."""
    listed = list(entries)
    ranks, groups = {each.id: rank(each) for each in listed}, grouped(listed, links)
    members: defaultdict[str, list[E]] = defaultdict(list)
    for each in sorted(listed, key=lambda x: (ranks[x.id], bool(x.same_as), x.id)):
        members[groups.of(each.id)].append(each)
    times: Counter[tuple[str, str]] = Counter()
    placed = []
    for leader, *others in members.values():
        state, level, rule, rarity, *rest = ranks[leader.id]
        subject = leader.key.library, leader.key.op
        placed.append(((state, level, rule, rarity + times[subject], *rest), Cause(leader, others)))
        times[subject] += 1
    return [cause for _, cause in sorted(placed, key=lambda each: each[0])]


def cause_of(id: str, corpus: Corpus, on_damaged: OnDamaged) -> Cause[Heading]:
    """Of an entry that is there. Others that cannot be read are left out."""
    entries, links = corpus.headings(lambda problem: None), read_links(corpus, on_damaged)
    groups = grouped(entries, links)
    return causes((x for x in entries if groups.of(x.id) == groups.of(id)), links)[0]
