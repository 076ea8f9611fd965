"""The files through which the recording processes and the judging one talk."""

import json
import os
import pickle
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

Phase = Literal["forward", "backward"]
# How a call came to give a NaN or inf, as far as its inputs show.
OriginKind = Literal["computed", "masked row", "met an infinity", "given"]


class HookList(NamedTuple):
    """What to record. It is saved for the recorder, which then need not load the catalogue."""

    modules: Sequence[str]  # whose functions are hooked
    paths: Mapping[str, str]  # from each name of a catalogued API to its name in the catalogue

    def save(self, folder: Path) -> None:
        (draft := folder / "hooks.draft").write_text(json.dumps(self))
        draft.rename(folder / "hooks.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """It is worked out while the program starts, so it may have to be waited for."""
        while folder.exists() and not (folder / "hooks.json").exists():
            time.sleep(0.01)
        return cls(*json.loads((folder / "hooks.json").read_text()))


class Place(NamedTuple):
    """The innermost line of the user's own, and that of any package in between."""

    file: str
    line: int
    inner_file: str = ""
    inner_line: int = 0

    @property
    def inside(self) -> str:
        """That package's line, as in `flax/linen/linear.py:270`."""
        file = self.inner_file.rpartition(f"-packages{os.sep}")[2]
        return f"{file}:{self.inner_line}" if file else ""


@dataclass(frozen=True)
class CapturedArray:
    """An array, as a worker would export it."""

    exported: Any
    view: str = "contiguous"
    # The derivatives that are being taken by it, the innermost first.
    modes: tuple[Literal["reverse", "forward"], ...] = ()


@dataclass(frozen=True)
class Opaque:
    """An argument that is neither an array nor plain data."""

    type_name: str


class DtypeName(str):
    """An argument that was a dtype."""

    __slots__ = ()


class NamedArgument(tuple[Any, ...]):
    """An argument that was a named tuple of JAX's."""

    name: str


Results = Mapping[int | str | None, CapturedArray]  # by index and field, or None for a lone array


class Signature(NamedTuple):
    positional: tuple[str, ...]
    defaults: Mapping[str, Any]


@dataclass(frozen=True)
class LiteralCall:
    """A call as the program made it, so that another process can make it again."""

    path: str  # its name in the catalogue, if it has one
    callee: str  # a dotted path, `.name` for a method of the first argument, or "" if it has none
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    autocast: str = ""  # the dtype, if torch's autocast was on

    @property
    def library(self) -> str:
        """Whose arrays it takes."""
        return self.path.partition(".")[0].replace("scipy", "numpy")


@dataclass(frozen=True)
class RecordedCall:
    """Written before the call is made, so that one which kills the process is on record."""

    number: int
    group: str  # calls of one function, from one place, with the same shapes
    backend: str
    place: Place
    literal: LiteralCall
    signatures: Sequence[Signature]
    is_cropped: bool
    is_reflected: bool  # its arguments are those of the catalogue's API, in reverse

    @property
    def path(self) -> str:
        return self.literal.path


@dataclass(frozen=True)
class RecordedResult:
    number: int  # of its call
    results: Results
    raised: bool = False


@dataclass(frozen=True)
class RecordedOrigin:
    """A call that gave a NaN or inf of its own."""

    time: int
    api: str
    place: Place
    module: str
    phase: Phase
    kind: OriginKind
    dtype: str  # of the result that was not finite
    is_nan: bool
    # That call. For a backward pass, the forward calls that it may be the derivative of.
    calls: Sequence[LiteralCall]
    largest_gradient: float  # that reached it, in a backward pass
    backward_passes: int  # before it
    sink: str  # where it mattered, as in "the loss". A child process cannot tell, and gives ""


@dataclass(frozen=True)
class Observation:
    """A fault that needs the program's own process or code, and so is no entry of a corpus."""

    api: str
    place: Place
    summary: str
    check: str
    severity: str
    oracle: str | None
    got: float | str
    want: float | str
    dtype: str
    elements: int
    library: str
    backend: str
    snippet: str = ""


@dataclass
class Totals:
    """Counts of one process's calls, recorded or not. A crash leaves none."""

    by_group: Counter[str] = field(default_factory=Counter)
    unrecorded: Counter[tuple[str, Place, str]] = field(default_factory=Counter)  # and why
    compared: int = 0  # calls of compiled functions that were held to eager ones
    has_higher_orders: bool = False  # torch was asked for a gradient that can be differentiated
    checked: list[str] = field(default_factory=list)  # the custom functions


Record = RecordedCall | RecordedResult | RecordedOrigin | Observation | Totals


def own_failure(verb: str, error: BaseException | None) -> str:
    """The reason for a call that is unjudged through no fault of the program's."""
    return f"difffuzz failed to {verb} it, with a {type(error).__name__} of its own"


def journal_file(folder: Path, process: int) -> Path:
    return folder / f"{process}.pickle"


def journal_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.pickle"), key=lambda file: int(file.stem))


def read(folder: Path) -> Iterator[Record]:
    """Unpickling is safe, as the folder is private to this run. A last record may be cut off."""
    for path in journal_files(folder):
        with path.open("rb") as file:
            while True:
                try:
                    yield pickle.load(file)
                except (EOFError, pickle.UnpicklingError):
                    break
