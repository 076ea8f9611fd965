"""What a search tells its reporters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from difffuzz.campaign.tally import Tally
from difffuzz.model.finding import Environment, Finding


@dataclass(frozen=True)
class Started:
    environments: Sequence[Environment]
    searched: float = 0  # seconds, before the run was interrupted


@dataclass(frozen=True)
class Progress:
    done: float  # from 0 to 1
    doing: str
    tally: Tally
    searched: float  # seconds


@dataclass(frozen=True)
class Found:
    finding: Finding
    is_new: bool
    path: Path | None  # None if it could not be saved
    is_regression: bool = False
    is_repeat: bool = False  # it was reported before the run was interrupted


@dataclass(frozen=True)
class Widened:
    """A finding that was reported has since shown in another dtype."""

    finding: Finding


@dataclass(frozen=True)
class Trouble:
    """Something that the user should know, though the run goes on."""

    message: str


Event = Started | Progress | Found | Widened | Trouble
Emit = Callable[[Event], None]
