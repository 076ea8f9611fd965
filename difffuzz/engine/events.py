"""What a search tells its reporters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from difffuzz.engine.statistics import Statistics
from difffuzz.investigate.events import CorpusEvent
from difffuzz.model.finding import Environment


@dataclass(frozen=True)
class Started:
    environments: Sequence[Environment]
    searched: float = 0  # seconds, before the run was interrupted


@dataclass(frozen=True)
class Progress:
    done: float  # from 0 to 1
    doing: str
    statistics: Statistics
    searched: float  # seconds


Event = Started | Progress | CorpusEvent
Emit = Callable[[Event], None]
