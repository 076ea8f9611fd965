"""Findings on disk: one JSON file each. An entry is data, and no text in it is ever run."""

from pathlib import Path

# The project's own. A wheel has it here, and a clone at its top.
_IN_A_WHEEL = Path(__file__).parent / "shipped"
SHIPPED = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parents[2] / "corpus"


def is_the_projects_own(folder: Path) -> bool:
    """Whether it is the shipped corpus, or the same in a clone. A run only adds to that."""
    folder = folder.resolve()
    is_in_a_clone = folder.name == "corpus" and (folder.parent / "difffuzz" / "corpus").is_dir()
    return is_in_a_clone or folder == SHIPPED.resolve()
