"""The files through which the recording process and the judging one talk."""

import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self


class HookList(NamedTuple):
    """What to record. It is saved for the recorder, which then need not load the catalogue."""

    modules: Sequence[str]  # whose functions are hooked
    paths: Mapping[str, str]  # from each name of a catalogued API to its name in the catalogue

    def save(self, folder: Path) -> None:
        (folder / "hooks.json").write_text(json.dumps(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*json.loads((folder / "hooks.json").read_text()))


@dataclass(frozen=True)
class CapturedArray:
    """An array, as a worker would export it."""

    exported: Any
    view: str = "contiguous"
    requires_grad: bool = False


@dataclass(frozen=True)
class Opaque:
    """An argument that is neither an array nor plain data."""

    type_name: str


class Signature(NamedTuple):
    positional: tuple[str, ...]
    defaults: Mapping[str, Any]


@dataclass(frozen=True)
class RecordedCall:
    """Written before the call is made, so that one which kills the process is on record."""

    number: int
    group: int  # calls of one function, from one line, with the same shapes
    index_in_group: int  # how many of its group were recorded before it
    path: str
    backend: str
    file: str
    line: int
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    signatures: Sequence[Signature]
    is_cropped: bool


@dataclass(frozen=True)
class RecordedResult:
    number: int  # of its call
    results: Mapping[
        int | str | None, CapturedArray
    ]  # by index and field, or None for a lone array
    raised: bool = False


@dataclass
class Totals:
    """Counts of all calls, recorded or not. It is the last record, and a crash leaves none."""

    by_group: dict[int, int] = field(default_factory=dict)
    unrecorded: dict[tuple[str, str], int] = field(default_factory=dict)  # by path and reason


def calls_file(folder: Path) -> Path:
    return folder / "calls.pickle"


def read(folder: Path) -> Iterator[RecordedCall | RecordedResult | Totals]:
    """Unpickling is safe, as the folder is private to this run. The last record may be cut off."""
    calls_file(folder).touch()
    with calls_file(folder).open("rb") as file:
        while True:
            try:
                yield pickle.load(file)
            except (EOFError, pickle.UnpicklingError):
                return
