"""Finding the links between entries, one entry at a time."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from difffuzz.corpus.links import Link
from difffuzz.model.finding import Entry
from difffuzz.model.verdict import USER
from difffuzz.ops.selection import is_known
from difffuzz.triage import experiments
from difffuzz.triage.causes import Groups
from difffuzz.triage.kin import MECHANISM, kin_of
from difffuzz.triage.probe import Prober
from difffuzz.triage.signs import signs

# An entry is tried against so many others, the most like it of the last so many that could share
# its cause. So the work for an entry does not grow with the corpus.
MAX_TRIED = 5
MAX_REMEMBERED = 32

Experiment = Callable[[Prober, Entry, Entry], str | None]


class Linker:
    """Links run on from entry to entry, and so could chain unlike faults together. So a group
    that one mechanism has joined is never joined to a group that another has."""

    def __init__(self, prober: Prober, groups: Groups | None = None) -> None:
        self.groups, self._prober = groups or Groups(), prober
        self._mechanisms: dict[str, str] = {}  # by group
        self._first_with: dict[Hashable, str] = {}  # ids, by sign
        self._recent = defaultdict[Hashable, deque[Entry]](partial(deque, maxlen=MAX_REMEMBERED))

    def link(self, entry: Entry, may_try: Callable[[Entry], bool] = lambda x: True) -> list[Link]:
        """To the entries that came before it. One with a `same_as` is left to that."""
        links = []
        for other, evidence in () if entry.same_as else self._evidence(entry, may_try):
            mechanisms = {self._mechanisms.get(self.groups.of(x)) for x in (entry.id, other)}
            mechanisms.add(evidence if evidence.startswith(MECHANISM) else None)
            if len(named := set(filter(None, mechanisms))) < 2:
                self.groups.join(entry.id, other)
                self._mechanisms |= {self.groups.of(other): x for x in named}
                links.append(Link(entry.id, other, evidence))
        self.remember(entry)
        return links

    def remember(self, entry: Entry) -> None:
        if entry.same_as != entry.id:
            for mark, _ in _signs(entry):
                self._first_with.setdefault(mark, entry.id)
            for bucket, _ in _buckets(entry):
                self._recent[bucket].append(entry)

    def _evidence(
        self, entry: Entry, may_try: Callable[[Entry], bool]
    ) -> Iterator[tuple[str, str]]:
        """Each time for a group that the entry has not joined by then."""

        def is_apart(id: str) -> bool:
            return self.groups.of(id) != self.groups.of(entry.id)

        for mark, evidence in _signs(entry):
            if is_apart(first := self._first_with.get(mark, entry.id)):
                yield first, evidence
        for bucket, experiment in _buckets(entry):
            is_in_one_op = experiment is experiments.in_one_op
            others = (x for x in self._recent[bucket] if (x.key.op == entry.key.op) == is_in_one_op)
            for other in _most_like(entry, (x for x in others if is_apart(x.id) and may_try(x))):
                if is_apart(other.id) and (found := experiment(self._prober, entry, other)):
                    yield other.id, found


def _signs(entry: Entry) -> Iterator[tuple[Hashable, str]]:
    return (((bool(entry.mismatch.caveat), mark), evidence) for mark, evidence in signs(entry))


def _buckets(entry: Entry) -> Iterator[tuple[Hashable, Experiment]]:
    """Programs have none, as shrinking has already tried each against the others. Nor has an
    entry whose code is not loaded."""
    key, is_expected = entry.key, bool(entry.mismatch.caveat)
    if entry.case.program or key.library == USER or not is_known(key):
        return
    yield (is_expected, key.library, key.variant, key.op), experiments.in_one_op
    alike = kin_of(entry), key.check, key.order, experiments.class_of_input(entry)
    yield (is_expected, *alike), experiments.across_ops


def _most_like(entry: Entry, others: Iterable[Entry]) -> list[Entry]:
    def distance(other: Entry) -> tuple[int, ...]:
        ours, theirs = entry.key, other.key
        shared_words = set(ours.op.split("_")) & set(theirs.op.split("_"))
        is_alike = (ours.api, ours.order, ours.symptom), (theirs.api, theirs.order, theirs.symptom)
        differences = sum(x != y for x, y in zip(*is_alike, strict=True))
        return -len(shared_words), differences + len(ours.traits ^ theirs.traits)

    return sorted(others, key=distance)[:MAX_TRIED]
