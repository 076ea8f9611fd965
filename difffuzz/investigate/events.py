"""What saving a finding tells whoever shows it."""

from dataclasses import dataclass
from pathlib import Path

from difffuzz.model.finding import Finding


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
    path: Path | None


@dataclass(frozen=True)
class Trouble:
    """Something that the user should know, though the run goes on."""

    message: str


CorpusEvent = Found | Widened | Trouble
