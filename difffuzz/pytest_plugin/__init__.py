"""`pytest corpus/` gives a test for each entry.

pytest imports this in every project, so it imports nothing more until it meets a corpus.
"""

import os
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import pytest

_ENTRY_NAME = re.compile(r"\w+-[0-9a-f]{8}\.json", re.IGNORECASE)
_MARKS = (b'"format"', b'"symptom"', b'"traits"')
_SNIFFED_BYTES = 4096
_MAX_SNIFFED = 8


def pytest_addoption(parser: "pytest.Parser") -> None:
    group = parser.getgroup("difffuzz")
    group.addoption(
        "--difffuzz-strict",
        action="store_true",
        help="fail an open entry that no longer shows in the very release that it was seen in",
    )
    group.addoption(
        "--difffuzz-backend",
        action="append",
        default=[],
        metavar="B",
        help="replay corpus entries on this backend, as `difffuzz replay --backend` does",
    )
    group.addoption(
        "--difffuzz-impl",
        action="append",
        default=[],
        metavar="API=FUNCTION",
        help="replay the entries of this function of yours, as `difffuzz replay --impl` does",
    )
    group.addoption(
        "--difffuzz-plugin",
        action="append",
        default=[],
        metavar="MODULE",
        help="load this plug-in, as `difffuzz replay --plugin` does",
    )


if hasattr(pytest, "version_tuple"):  # from pytest 7

    def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if not _is_entry(file_path):
            return None
        from difffuzz.pytest_plugin.entries import EntryFile

        return EntryFile.from_parent(parent, path=file_path)

else:

    def pytest_collect_file(path: Any) -> None:  # type: ignore[misc]
        if _is_entry(Path(path)):
            _warn_of_an_old_pytest()


@cache
def _warn_of_an_old_pytest() -> None:
    message = f"difffuzz needs pytest 7 to replay a corpus, and this is {pytest.__version__}"
    warnings.warn(message, stacklevel=1)


def _is_entry(path: Path) -> bool:
    return path.suffix.lower() == ".json" and path.name[0] != "." and _is_corpus(path.parent)


@cache
def _is_corpus(folder: Path) -> bool:
    """Other tools name files by a hash too, so a few are looked into."""
    names = sorted(filter(_ENTRY_NAME.fullmatch, os.listdir(folder)))  # noqa: PTH208
    return any(_looks_like_an_entry(folder / name) for name in names[:_MAX_SNIFFED])


def _looks_like_an_entry(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES).replace(b"\0", b"")  # UTF-16 has the same words
    return all(mark in start for mark in _MARKS)
