"""How much searching to do: all that sets a run of `--cases` apart from a timed one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import ClassVar, Literal, get_args

from difffuzz.model.clock import WALL_CLOCK, Clock, WorkClock

SourceName = Literal["edge cases", "random", "compiled", "targeted", "stretched"]
SOURCES: tuple[SourceName, ...] = get_args(SourceName)
NOMINAL_CASE_SECONDS = 0.01


class Budget(ABC):
    """Of a whole run, or of one of its tasks. Effort is in seconds, real or nominal."""

    # Whether it pays to save time: to keep backends that compile from most cases, to fill a drawn
    # case's shapes again, and to steer by what other ops have found so far. That makes the cases
    # depend on the machine's speed, so the other kind of budget does none of it.
    counts_time: ClassVar[bool]

    seconds: float
    cases: float  # one of the two is infinite

    def share_used(self, cases: int, seconds: float) -> float:
        """It is spent at 1."""
        return max(cases / self.cases, seconds / self.seconds if self.seconds else 1)

    @property
    @abstractmethod
    def shares(self) -> Mapping[SourceName, float]:
        """Of the effort after the edge cases."""

    @abstractmethod
    def clock(self) -> Clock:
        """For one task's deadlines."""

    @abstractmethod
    def effort(self, cases: float, seconds: float) -> float:
        """What so much work costs of it."""

    @abstractmethod
    def for_task(self, cases: float, seconds: float) -> "Budget":
        """The same kind of budget, of whichever amount it counts."""


@dataclass(frozen=True)
class TimeBudget(Budget):
    seconds: float
    favours_compiled: bool = False
    cases: float = field(default=inf, init=False)

    counts_time = True

    @property
    def shares(self) -> Mapping[SourceName, float]:
        compiled = 9 if self.favours_compiled else 1
        return {"random": 3, "compiled": compiled, "targeted": 9, "stretched": 7}

    def clock(self) -> Clock:
        return WALL_CLOCK

    def effort(self, cases: float, seconds: float) -> float:
        return seconds

    def for_task(self, cases: float, seconds: float) -> Budget:
        return TimeBudget(seconds, self.favours_compiled)


@dataclass(frozen=True)
class CaseBudget(Budget):
    """With a seed, such a run repeats itself: its deadlines count work, and not real time."""

    cases: float
    seconds: float = field(default=inf, init=False)

    counts_time = False

    @property
    def shares(self) -> Mapping[SourceName, float]:
        """A targeted case has no shape or option of its own, so here it gets few."""
        return {"random": 3, "compiled": 1, "targeted": 1, "stretched": 4}

    def clock(self) -> Clock:
        return WorkClock()

    def effort(self, cases: float, seconds: float) -> float:
        return cases * NOMINAL_CASE_SECONDS

    def for_task(self, cases: float, seconds: float) -> Budget:
        return CaseBudget(cases)
