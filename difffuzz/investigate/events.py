"""What saving a finding tells whoever shows it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from difffuzz.model.finding import Decision, Finding

OnBaseline = Literal["fails", "passes", "unknown"]


@dataclass(frozen=True)
class Found:
    finding: Finding
    is_new: bool
    path: Path | None  # None if it could not be saved
    is_regression: bool = False
    is_repeat: bool = False  # it was reported before the run was interrupted
    cause: str = ""  # the id of the entry that leads it, if that is another
    decision: Decision | None = None  # on its cause
    is_too_low: bool = False  # in priority, to be shown
    on_baseline: OnBaseline | None = None

    @property
    def is_left_out(self) -> bool:
        return self.is_too_low or self.on_baseline == "fails"

    @property
    def is_a_fault(self) -> bool:
        """That a run may fail on: it is shown, proven, and down to what is being tested."""
        mismatch = self.finding.mismatch
        is_excused = mismatch.caveat or mismatch.key.library_has_it or self.on_baseline == "unknown"
        return mismatch.is_proven and not (self.is_left_out or is_excused)


@dataclass(frozen=True)
class Widened:
    """A finding that was reported has since shown in another dtype."""

    finding: Finding
    path: Path | None


@dataclass(frozen=True)
class Trouble:
    """Something that the user should know, though the run goes on."""

    message: str


CorpusEvent = Found | Widened | Trouble
