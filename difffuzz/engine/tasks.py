"""What the coordinator and a runner say to each other."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Literal, Self

from difffuzz.engine.budget import SOURCES, Budget, SourceName
from difffuzz.engine.plan import Plan
from difffuzz.engine.shrink_queue import QueuedFailure
from difffuzz.engine.statistics import Statistics
from difffuzz.investigate.known import CorpusUpdate, DedupCache, KnownFailures
from difffuzz.model.finding import Environment

EARLY_TASK_SECONDS = 0.15  # a failure waits for its task to end

# What effort goes on. Hangs are also counted in the source of their cases.
Activity = SourceName | Literal["shrinking", "hangs"]


@dataclass(frozen=True)
class Start:
    """Asks a runner to start its libraries."""

    plan: Plan
    # Whether to answer while some are still being imported, if there is a core to spare.
    may_be_early: bool = False
    one_by_one: bool = False  # which keeps to one core


class Await:
    """Asks a runner that has answered early to wait for the rest."""


@dataclass(frozen=True)
class RunnerReady:
    environments: list[Environment]  # of the backends that have started there
    problems: list[str]  # of those that cannot
    pending: list[str] = field(default_factory=list)  # the names of those that still may


@dataclass(frozen=True, eq=False)
class Task:
    """About a second of work on one check of one op."""

    plan: Plan
    op: str
    check: str
    backends: tuple[str, ...]
    known: KnownFailures
    pending: tuple[str, ...] = field(default=(), kw_only=True)  # backends that are still starting


@dataclass(frozen=True, eq=False)
class SearchTask(Task):
    seed: str
    budget: Budget
    edge_cases_done: int | None = None  # None where they are finished, or another task has them
    spent: Mapping[Activity, float] = field(default_factory=dict)  # on this check so far
    exhausted: frozenset[SourceName] = frozenset()
    seconds_left: float = inf  # before the run starts on no further shrink

    def before_all_are_ready(self) -> Self:
        """A moment of random cases. Edge cases come only once, so no library may miss them."""
        others = frozenset(SOURCES) - {"random"}
        budget = self.budget.for_task(0, EARLY_TASK_SECONDS)
        return replace(self, budget=budget, edge_cases_done=None, exhausted=others)

    def for_a_first_finding(self) -> Self:
        """A moment without compiled cases, each of which takes as long as dozens of others."""
        budget = self.budget.for_task(0, min(self.budget.seconds, EARLY_TASK_SECONDS))
        return replace(self, budget=budget, exhausted=self.exhausted | {"compiled"})


@dataclass(frozen=True, eq=False)
class ShrinkTask(Task):
    failures: tuple[QueuedFailure, ...]


@dataclass
class TaskResult:
    cache: DedupCache
    updates: list[CorpusUpdate]
    statistics: Statistics = field(default_factory=Statistics)
    failures: list[QueuedFailure] = field(default_factory=list)  # still to be shrunk
    cases_started: int = 0  # whether or not a library ran them
    edge_cases_done: int = 0
    spent: dict[Activity, float] = field(default_factory=partial(defaultdict, float))  # effort
    seconds_shrinking: float = 0  # on the wall
    exhausted: set[SourceName] = field(default_factory=set)
    ready: RunnerReady | None = None  # from a runner that had answered early


RunnerRequest = Start | Await | Task
RunnerReply = RunnerReady | TaskResult


class InternalError(Exception):
    """difffuzz itself has raised on one op of a survey, or one batch of programs."""


class Lost(Exception):
    """A runner, or one of its libraries, was ended from outside. Its task can be done again."""
