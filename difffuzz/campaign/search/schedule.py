"""Which strand has the next turn, and what it does with it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from difffuzz.backends.dialects.base import Dialect
from difffuzz.campaign.plan import Plan
from difffuzz.campaign.registrar import Registrar
from difffuzz.campaign.search.clock import Clock
from difffuzz.campaign.search.strand import Bookmark, Strand
from difffuzz.campaign.search.turn import SOURCES, Report, Turn
from difffuzz.ops import CATALOGUE

TURN_SECONDS = 1.0
FIRST_LOOK_SHARE = 0.1  # of a run: the first turns are short, so that it reaches every op
TURN_CASES = 60  # in a run of so many cases
LEAST_SHRINKING_SHARE = 0.25  # beside the first looks, so that findings come from the start
MOST_PROMISE = 2.5
OPENING_PROMISE = 1.6
PRIOR_FINDS = 4  # a family starts as if it had found so many, at the usual rate


class Schedule:
    def __init__(self, plan: Plan, registrar: Registrar, marks: Iterable[Bookmark] = ()) -> None:
        self._plan, self._registrar = plan, registrar
        self._strands = {mark.name: Strand(mark) for mark in marks}
        self._dialects = plan.dialects

    @property
    def strands(self) -> Sequence[Strand]:
        return list(self._strands.values())

    def admit(self, backends: Sequence[str], jobs: int) -> None:
        """Add the strands that a job with these backends can work on. Values come first."""
        plan, (index, count) = self._plan, self._plan.share
        wanted = [
            (op, check, on_gpu)
            for check in plan.checks
            for op in plan.ops
            for on_gpu in (False, True)
            if check in plan.checks_of(CATALOGUE[op]) and self._users(op, check, on_gpu, backends)
        ]
        known = {name[:3] for name in self._strands}
        # An exhaustive run is all opening, which one job works through in order.
        copies = -(-jobs // len(wanted)) if plan.exhaustive and wanted else 1
        for each in wanted:
            for copy in range(0 if each in known else copies):
                mark = Bookmark(*each, (index + copy * count, count * copies))
                self._strands[mark.name] = Strand(mark)

    def deal(self, cases: int) -> None:
        """Share these out, once the last are used up. So a run does not depend on timing."""
        live = [strand for strand in self.strands if not strand.is_dry]
        if any(x.under_way for x in self.strands) or any(x.quota > 0 for x in live):
            return
        for place, strand in enumerate(live):
            strand.quota = len(range(place, cases, len(live)))

    def next_turn(
        self, backends: Sequence[str], clock: Clock, jobs: int
    ) -> tuple[Strand, Turn] | None:
        """For a job with these backends, if there is anything for it to do."""
        for strand, shrinks in self._candidates(clock):
            mark = strand.mark
            if not (users := self._users(mark.op, mark.check, mark.on_gpu, backends)):
                continue
            if shrinks and not all(lead.backend in users for lead in strand.backlog):
                continue
            turn = self._turn(strand, users, clock, jobs, shrinks=shrinks)
            strand.under_way.append(turn)
            return strand, turn
        return None

    def take_back(self, strand: Strand, turn: Turn) -> None:
        """A turn that was lost."""
        strand.under_way.remove(turn)
        strand.backlog.add(turn.leads)
        strand.losses += 1

    def finish(self, strand: Strand, turn: Turn, report: Report) -> None:
        strand.under_way.remove(turn)
        finds = self._registrar.record(turn.op, report.muting, report.notes)
        strand.absorb(report, finds if turn.leads else 0)
        if strand.is_all_refused and turn.check == "gradient" and len(self._strands) > 1:
            strand.mark.dry |= set(SOURCES)

    def _candidates(self, clock: Clock) -> Iterator[tuple[Strand, bool]]:
        """The best first, each with whether it is to shrink."""
        strands = self.strands
        if self._plan.cases:  # an op's turns come one by one, in an order that no clock changes
            busy = {strand.mark.op for strand in strands if strand.under_way}
            strands = [strand for strand in strands if strand.mark.op not in busy]
        to_search = {x: None for x in strands if clock.left and self._may_search(x)}
        to_shrink = [
            strand
            for strand in (() if clock.is_grace_over else strands)
            if strand.is_due_to_shrink
            or (strand.backlog and not (strand in to_search or strand.under_way))
        ]
        if self._plan.cases:
            costs = {(x, True): -1.0 for x in to_shrink}
            costs |= {(x, False): x.mark.turns for x in to_search}
        else:
            promise, lead = _promise(strands), _shrinking_lead(strands)
            costs = {(x, True): x.shrink_cost - lead for x in to_shrink}
            costs |= {(x, False): x.search_cost / promise[x] for x in to_search}
        return iter(sorted(costs, key=costs.__getitem__))

    def _may_search(self, strand: Strand) -> bool:
        if self._plan.cases:
            return strand.quota > 0 and not strand.is_dry
        is_waiting = any(turn.opened is not None for turn in strand.under_way)
        is_hanging = strand.backlog.has_hang or any(
            lead.fault.key.is_hang for turn in strand.under_way for lead in turn.leads
        )
        return not (strand.is_dry or is_hanging or (self._plan.exhaustive and is_waiting))

    def _turn(
        self, strand: Strand, users: tuple[str, ...], clock: Clock, jobs: int, *, shrinks: bool
    ) -> Turn:
        plan, mark = replace(self._plan, share=strand.mark.share), strand.mark
        seed = repr((plan.seed, *mark.name, mark.turns))
        turn = Turn(
            plan, mark.op, mark.check, users, self._registrar.ledger(mark.op), seed, TURN_SECONDS
        )
        if shrinks:
            seconds = math.inf if plan.cases else TURN_SECONDS
            return replace(turn, seconds=seconds, leads=strand.backlog.take_all())
        first_look = (plan.seconds or math.inf) * jobs * FIRST_LOOK_SHARE / len(self._strands)
        is_taken = any(each.opened is not None for each in strand.under_way)
        mark.turns += 1
        return replace(
            turn,
            seconds=min(TURN_SECONDS, clock.left, max(first_look, strand.searched)),
            cases=plan.cases and min(strand.quota, TURN_CASES),
            opened=mark.opened if strand.is_opening and not is_taken else None,
            spent=dict(mark.spent),
            dry=frozenset(mark.dry),
        )

    def _users(self, op: str, check: str, on_gpu: bool, backends: Sequence[str]) -> tuple[str, ...]:
        """Those that take part. On a GPU, the quick ones do too, to screen its results."""
        able: dict[str, Dialect] = {
            name: dialect
            for name in backends
            if (dialect := self._dialects[name]).has(CATALOGUE[op])
            and (check == "value" or dialect.transforms)
        }
        own = [name for name, dialect in able.items() if bool(dialect.gpu) == on_gpu]
        quick = [name for name, x in able.items() if on_gpu and own and not (x.gpu or x.compiles)]
        return (*quick, *own)


def _shrinking_lead(strands: Sequence[Strand]) -> float:
    """A strand with no turn yet costs nothing, so while there are any, shrinking needs a lead."""
    shrunk, searched = sum(x.shrunk for x in strands), sum(x.searched for x in strands)
    is_behind = shrunk < LEAST_SHRINKING_SHARE * searched
    return TURN_SECONDS if is_behind and any(not x.mark.turns for x in strands) else 0


def _promise(strands: Sequence[Strand]) -> dict[Strand, float]:
    """How well the drawn cases of each one's family have paid, beside those of all.

    One op's finds are too few to go by. An elementwise op's come mostly from its opening.
    """
    families = {x: op.family for x in strands if not (op := CATALOGUE[x.mark.op]).elementwise}
    finds: Counter[str] = Counter()
    seconds: defaultdict[str, float] = defaultdict(float)
    for strand, family in families.items():
        finds[family] += strand.mark.finds
        seconds[family] += strand.searched
    rate = finds.total() / max(sum(seconds.values()), 1)
    ratios = {x: (finds[x] + PRIOR_FINDS) / (seconds[x] * rate + PRIOR_FINDS) for x in seconds}

    def promise(strand: Strand) -> float:
        if strand not in families:
            return OPENING_PROMISE if strand.is_opening else 1 / OPENING_PROMISE
        return min(max(ratios[families[strand]], 1 / MOST_PROMISE), MOST_PROMISE)

    return {strand: promise(strand) for strand in strands}
