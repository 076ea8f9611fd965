"""One check of one op: how far it has got, its waiting leads, and the time that it has had."""

from collections import Counter
from dataclasses import dataclass, field

from difffuzz.campaign.search.backlog import Backlog
from difffuzz.campaign.search.turn import SHARES, SOURCES, Report, Source, Turn, Use

# A second of shrinking counts as this much. It is far likelier than searching to give a finding,
# but must count, or an op with many faults would starve the rest.
SHRINKING_WEIGHT = 0.2
# A strand is owed so many times the time of one that has found nothing for long.
MOST_WORTH = 2.5
MOST_REFUSED = 300  # calls, from the first on, before an op is taken to have no derivative


@dataclass
class Bookmark:
    """What an interrupted run keeps of a strand."""

    op: str
    check: str
    on_gpu: bool
    share: tuple[int, int]
    turns: int = 0
    opened: int = 0
    settled: int = 0  # cases of the opening, none of whose leads still waits
    spent: dict[Use, float] = field(default_factory=dict)
    dry: set[Source] = field(default_factory=set)
    finds: int = 0
    last_find: float = 0  # how long it had searched by then

    @property
    def name(self) -> tuple[object, ...]:
        return self.op, self.check, self.on_gpu, self.share


@dataclass(eq=False)
class Strand:
    mark: Bookmark
    backlog: Backlog = field(default_factory=Backlog)
    under_way: list[Turn] = field(default_factory=list)
    quota: int = 0  # of cases, in a run of so many
    losses: int = 0  # of turns, in a row
    _calls: Counter[str] = field(default_factory=Counter)

    @property
    def searched(self) -> float:
        return sum(self.mark.spent.get(source, 0) for source in SOURCES)

    @property
    def shrunk(self) -> float:
        return self.mark.spent.get("shrinking", 0)

    @property
    def search_cost(self) -> float:
        """The time that it has had, over its worth. The next turn goes to the least cost."""
        searched = self.searched + sum(turn.seconds for turn in self.under_way)
        freshness = self.mark.last_find / searched if searched else 0
        return (searched - self._overrun) / (1 + (MOST_WORTH - 1) * freshness)

    @property
    def _overrun(self) -> float:
        """A compile cannot be cut short. The quick backends must not pay for that."""
        drawn, compiled = (self.mark.spent.get(x, 0) for x in ("drawn", "compiled"))
        due = drawn * SHARES["compiled"] / SHARES["drawn"]
        return 0 if "drawn" in self.mark.dry else max(compiled - due, 0)

    @property
    def shrink_cost(self) -> float:
        return SHRINKING_WEIGHT * self.shrunk

    @property
    def is_opening(self) -> bool:
        return "opening" not in self.mark.dry

    @property
    def is_dry(self) -> bool:
        return self.mark.dry >= set(SOURCES)

    @property
    def is_shrinking(self) -> bool:
        return any(turn.leads for turn in self.under_way)

    @property
    def is_all_refused(self) -> bool:
        return self._calls.total() == self._calls["refused"] >= MOST_REFUSED

    @property
    def is_due_to_shrink(self) -> bool:
        """A slight error waits for the opening, which may show that it borders a gross one."""
        is_waiting = self.is_opening and self.backlog.has_only_slight
        return bool(self.backlog) and not (is_waiting or self.is_shrinking)

    def absorb(self, report: Report, finds: int) -> None:
        mark = self.mark
        self.backlog.add(report.leads)
        self.losses = 0
        self.quota -= report.started
        mark.opened += report.opened
        mark.dry |= report.dry
        for use, seconds in report.spent.items():
            mark.spent[use] = mark.spent.get(use, 0) + seconds
        for (*_, how), calls in report.tally.calls.items():
            self._calls[how] += calls
        if finds:
            mark.finds += finds
            mark.last_find = self.searched
        if not (self.backlog or self.is_shrinking):
            mark.settled = mark.opened
