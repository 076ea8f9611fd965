"""A shrunk and confirmed fault, with all that a report needs: one entry of the corpus."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Literal, Self

from difffuzz.model.case import Case
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.source import Source
from difffuzz.model.verdict import Key, Mismatch, Ruling

Status = Literal["open", "fixed"]

# An intermittent fault is repeated until the odds of missing it are this low.
ODDS_OF_A_MISS = 0.001
MAX_REPEATS = 500


@dataclass(frozen=True)
class Environment:
    backend: str
    versions: dict[str, str]  # by package, and "python"
    cpu: str
    vectors: str  # the vector instructions that the library uses there
    gpu: str = ""


@dataclass(frozen=True)
class Answer:
    """What one API gave for the shrunk case."""

    api: str
    text: str
    ruling: Ruling
    backend: str = ""  # unless it is the installed library, run in the plain way


@dataclass(frozen=True)
class Point:
    """One wrong element."""

    inputs: tuple[str, ...]
    got: str
    want: str
    ulps: float | None  # None unless both are finite floats


@dataclass(frozen=True)
class FailingRange:
    """Where an elementwise fault shows, in one dtype."""

    dtype: str
    range: str  # of each input in turn, around a point that shows it
    worst: Point


@dataclass(frozen=True)
class Decision:
    """What a person has made of a cause."""

    kind: Literal["reported", "wontfix", "false"]
    url: str = ""
    note: str = ""


@dataclass(frozen=True)
class NewestRelease:
    """The last time that an entry was tried on what was then its library's newest release."""

    version: str
    day: date
    fails: bool


@dataclass(frozen=True, eq=False)
class Heading:
    """What it takes to list and rank an entry. Its case has not been checked against its op."""

    mismatch: Mismatch
    case: Case
    summary: str
    status: Status
    same_as: str | None
    extents: tuple[FailingRange, ...]
    decision: Decision | None

    @property
    def key(self) -> Key:
        return self.mismatch.key

    @cached_property
    def id(self) -> str:
        return self.key.id


@dataclass(frozen=True, eq=False)
class Finding:
    """A failure that has been shrunk, and seen again in a fresh process.

    Its `id` hashes its `key`, so every run that meets the same fault arrives at the same entry.
    """

    mismatch: Mismatch
    case: Case
    summary: str
    truth: str
    answers: tuple[Answer, ...]  # the guilty API first
    needs: tuple[str, ...]
    dtypes: tuple[str, ...]
    seen: tuple[Environment, ...]
    hits: int  # it showed in `hits` of `tries` identical calls
    tries: int
    needs_vectors: bool = False  # it goes away with the CPU's vector instructions off
    extents: tuple[FailingRange, ...] = ()
    modes: tuple[str, ...] = ()  # of a derivative: those in which it shows
    layer: str = ""  # of a program: the first layer of its compiler at which it shows
    source: Source | None = None  # of a stand-in. It is for snippets, and is never imported
    plugin: str = ""  # that declares its op or its API
    status: Status = "open"
    fixed_in: Environment | None = None
    passes_in: tuple[Environment, ...] = ()  # where a replay has not shown it
    newest: NewestRelease | None = None
    decision: Decision | None = None
    upstream: str | None = None
    same_as: str | None = None
    extra: Mapping[str, object] = field(default_factory=dict)  # keys that people added
    format: int = 0  # of the entry that it was read from; 0 if it was not
    newer_fields: Mapping[str, object] = field(default_factory=dict)  # that a later release wrote

    @property
    def key(self) -> Key:
        return self.mismatch.key

    @cached_property
    def id(self) -> str:
        return self.key.id

    @property
    def is_open_fault(self) -> bool:
        return self.status == "open" and not self.mismatch.caveat

    @property
    def backend(self) -> str:
        return self.seen[0].backend

    @property
    def backends(self) -> list[str]:
        return list(dict.fromkeys(each.backend for each in self.seen))

    @property
    def is_intermittent(self) -> bool:
        return self.hits < self.tries or self.mismatch.key.is_garbage

    @property
    def repeats_needed(self) -> int:
        """Of its call, before a pass means that the fault is gone."""
        # Laplace's estimate of the rate: five hits in five tries do not make a certainty.
        rate = (self.hits + 1) / (self.tries + 2)
        return min(math.ceil(math.log(ODDS_OF_A_MISS) / math.log1p(-rate)), MAX_REPEATS)

    def also_in(self, dtype: str, extent: FailingRange | None = None) -> Self:
        dtypes = tuple(name for name in DTYPES if name == dtype or name in self.dtypes)
        if extent is None or any(each.dtype == dtype for each in self.extents):
            return replace(self, dtypes=dtypes)
        extents = sorted([*self.extents, extent], key=lambda each: DTYPES.index(each.dtype))
        return replace(self, dtypes=dtypes, extents=tuple(extents))

    def also_seen(self, environment: Environment) -> Self:
        return self if environment in self.seen else replace(self, seen=(*self.seen, environment))

    def tried_on_the_newest(self, version: str, *, fails: bool) -> Self:
        return replace(self, newest=NewestRelease(version, date.today(), fails))

    def also_passing(self, environment: Environment) -> Self:
        others = (each for each in self.passes_in if each != environment)
        return replace(self, passes_in=(*others, environment))


Entry = Finding | Heading
