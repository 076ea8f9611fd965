"""Findings on disk: one JSON file each. An entry is data, and no text in it is ever run."""

from pathlib import Path

# The project's own. A wheel has it here, and a clone at its top.
_IN_A_WHEEL = Path(__file__).parent / "shipped"
SHIPPED = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parents[2] / "corpus"
