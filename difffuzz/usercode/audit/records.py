"""What a program's process leaves behind for the judge, in a folder of their own."""

import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self


class Watchlist(NamedTuple):
    modules: Sequence[str]  # whose functions are watched
    paths: Mapping[str, str]  # from each name of a catalogued API to its name in the catalogue

    def save(self, folder: Path) -> None:
        (folder / "watchlist.json").write_text(json.dumps(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*json.loads((folder / "watchlist.json").read_text()))


@dataclass(frozen=True)
class Held:
    """An array, as a worker would export it."""

    exported: Any
    view: str = "contiguous"
    requires_grad: bool = False


@dataclass(frozen=True)
class Opaque:
    """An argument that is neither an array nor plain data."""

    kind: str


class Signature(NamedTuple):
    positional: tuple[str, ...]
    defaults: Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    """Written before the call is made, so that one which kills the process is on record."""

    number: int
    kind: int  # calls of one function, from one line, with the same shapes
    rank: int  # how many of its kind were recorded before it
    path: str
    backend: str
    file: str
    line: int
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    signatures: Sequence[Signature]
    is_cropped: bool


@dataclass(frozen=True)
class Ended:
    number: int
    results: Mapping[int | str | None, Held]  # by index and field, or None for a lone array
    raised: bool = False


@dataclass
class Totals:
    by_kind: dict[int, int] = field(default_factory=dict)
    unrecorded: dict[tuple[str, str], int] = field(default_factory=dict)  # by path and reason


def spool(folder: Path) -> Path:
    return folder / "calls.pickle"


def read(folder: Path) -> Iterator[Call | Ended | Totals]:
    """The folder is private to this run. The last record may be cut short."""
    spool(folder).touch()
    with spool(folder).open("rb") as file:
        while True:
            try:
                yield pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                return
