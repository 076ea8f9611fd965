"""`pytest corpus/` gives a test for each entry.

pytest imports this in every project, so it imports nothing more until it meets a corpus.
"""

import os
import re
from functools import cache
from pathlib import Path

import pytest

_ENTRY_NAME = re.compile(r"\w+-[0-9a-f]{8}\.json")
_MARKS = (b'"format"', b'"symptom"', b'"traits"')
_SNIFFED_BYTES = 4096
_MAX_SNIFFED = 8


def pytest_addoption(parser: pytest.Parser) -> None:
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


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".json" or file_path.name[0] == "." or not _is_corpus(file_path.parent):
        return None
    from difffuzz.pytest_plugin.entries import EntryFile

    return EntryFile.from_parent(parent, path=file_path)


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
