"""One check of one op, as the scheduler sees it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

from difffuzz.engine.budget import SOURCES, Budget, SourceName
from difffuzz.engine.shrink_queue import ShrinkQueue
from difffuzz.engine.statistics import JUDGED
from difffuzz.engine.tasks import Activity, SearchTask, ShrinkTask, Task, TaskResult

# A second of shrinking counts as this much. It is far likelier than searching to give a finding,
# but must count, or an op with many faults would starve the rest.
SHRINKING_WEIGHT = 0.2
# A target that has just given a finding is owed so many times the effort of one that has not.
MAX_WORTH = 2.5
MAX_FORGIVEN_SECONDS = 8.0  # of hanging: enough to meet a hang and to confirm it
MAX_REFUSED = 300  # calls, from the first on, before an op is taken to have no derivative
MIN_REFUSED, REFUSED_WORTH = 20, 0.15  # the same, before a stand-in gets less time for it


@dataclass
class TargetState:
    """What an interrupted run keeps of a target."""

    op: str
    check: str
    on_gpu: bool
    share: tuple[int, int]
    compiler: str = ""  # of programs: the backend that it is for
    searches: int = 0  # tasks so far
    edge_cases_done: int = 0
    edge_cases_settled: int = 0  # none of whose failures still waits
    spent: dict[Activity, float] = field(default_factory=dict)
    exhausted: set[SourceName] = field(default_factory=set)
    finds: float = 0  # each by its value, which is 1 at most
    last_find: float = 0  # how much it had searched by then

    @property
    def name(self) -> tuple[object, ...]:
        name = self.op, self.check, self.on_gpu, self.share
        return (*name, self.compiler) if self.compiler else name

    def to_resume_from(self) -> Self:
        """Waiting failures are not kept, so the edge cases that gave them have to run again."""
        if self.edge_cases_settled == self.edge_cases_done:
            return self
        exhausted = self.exhausted - {"edge cases"}
        return replace(self, edge_cases_done=self.edge_cases_settled, exhausted=exhausted)

    def for_the_next_run(self) -> Self:
        """A target that was given up gets another chance, and its shrinking starts afresh."""
        state, spent = self.to_resume_from(), {**self.spent, "shrinking": 0}
        has_given_up = self.exhausted >= set(SOURCES)
        exhausted = set() if has_given_up else state.exhausted
        return replace(state, spent=spent, exhausted=exhausted)


@dataclass(eq=False)
class FuzzTarget:
    """The unit that effort is shared between, such as the gradients of `softmax`."""

    state: TargetState
    budget: Budget  # of the run
    queue: ShrinkQueue
    running: list[Task] = field(default_factory=list)
    quota: float = 0  # the cases that it may still start
    losses: int = 0  # of tasks, in a row
    empty_tasks: int = 0  # in a row, that have started no case
    _calls: Counter[str] = field(default_factory=Counter)
    _has_stand_in: bool = False

    @property
    def searched(self) -> float:
        return sum(self.state.spent.get(source, 0) for source in SOURCES)

    @property
    def shrunk(self) -> float:
        return self.state.spent.get("shrinking", 0)

    @property
    def search_cost(self) -> float:
        """The effort that it has had, over its worth. The next task goes to the least cost."""
        budgets = (task.budget for task in self.running if isinstance(task, SearchTask))
        searched = self.searched + sum(each.effort(each.cases, each.seconds) for each in budgets)
        freshness = self.state.last_find / searched if searched else 0
        worth = REFUSED_WORTH if self._seems_unsupported else 1 + (MAX_WORTH - 1) * freshness
        return (searched - self._overrun) / worth

    @property
    def shrink_cost(self) -> float:
        return SHRINKING_WEIGHT * self.shrunk

    @property
    def has_edge_cases(self) -> bool:
        return "edge cases" not in self.state.exhausted

    @property
    def is_running_edge_cases(self) -> bool:
        return any(
            isinstance(x, SearchTask) and x.edge_cases_done is not None for x in self.running
        )

    @property
    def is_exhausted(self) -> bool:
        return self.state.exhausted >= set(SOURCES)

    @property
    def is_shrinking(self) -> bool:
        return any(isinstance(task, ShrinkTask) for task in self.running)

    @property
    def has_unsettled_hang(self) -> bool:
        taken = (x for task in self.running if isinstance(task, ShrinkTask) for x in task.failures)
        return any(failure.mismatch.key.is_hang for failure in chain(self.queue, taken))

    @property
    def is_all_refused(self) -> bool:
        return self._calls.total() == self._calls["refused"] >= MAX_REFUSED

    @property
    def is_due_to_shrink(self) -> bool:
        """A slight error waits for the edge cases, which may show that it borders a gross one."""
        is_waiting = self.has_edge_cases and self.queue.has_only_slight
        return bool(self.queue) and not (is_waiting or self.is_shrinking)

    def give_up(self) -> None:
        self.state.exhausted |= set(SOURCES)

    def absorb(self, result: TaskResult, finds: float) -> None:
        state = self.state
        self.queue.add(result.failures)
        self.losses = 0
        self.empty_tasks = 0 if result.cases_started else self.empty_tasks + 1
        self.quota -= result.cases_started
        state.edge_cases_done += result.edge_cases_done
        state.exhausted |= result.exhausted
        for activity, effort in result.spent.items():
            state.spent[activity] = state.spent.get(activity, 0) + effort
        for (*_, how), calls in result.statistics.calls.items():
            self._calls[how] += calls
        self._has_stand_in |= bool(result.statistics.refusals)
        state.finds += finds
        state.last_find += min(finds, 1) * (self.searched - state.last_find)
        if not (self.queue or self.is_shrinking):
            state.edge_cases_settled = state.edge_cases_done

    @property
    def _seems_unsupported(self) -> bool:
        """A user's function often stands for only one of the ops that its API has."""
        is_refused = self._has_stand_in and self._calls["refused"] >= MIN_REFUSED
        return is_refused and not any(self._calls[each] for each in JUDGED)

    @property
    def _overrun(self) -> float:
        """Neither a compile nor a hang can be cut short. The quick calls must not pay for that."""
        spent, shares = self.state.spent, self.budget.shares
        fair = spent.get("random", 0) * shares["compiled"] / shares["random"]
        late = 0 if "random" in self.state.exhausted else max(spent.get("compiled", 0) - fair, 0)
        hung = spent.get("hangs", 0) if self.budget.counts_time else 0
        return max(late, min(hung, MAX_FORGIVEN_SECONDS))
