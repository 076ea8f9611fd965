"""What the judge makes of an outcome."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, get_args

from difffuzz.model.dtypes import Shape

Check = Literal["value", "gradient", "shape", "dtype", "structure", "mutation", "aliasing", "crash"]
CHECKS = ("value", "gradient")  # those that a user can choose between
Severity = Literal["crash", "wrong", "range", "precision"]
SEVERITIES: tuple[Severity, ...] = ("crash", "wrong", "range", "precision")  # worst first
Ruling = Literal["right", "wrong", "differs", "expected", "undecided", "refuses"]
OracleKind = Literal["exact", "reference", "peer", "wider", "relation"]
ORACLE_KINDS: tuple[OracleKind, ...] = get_args(OracleKind)  # strongest first
GARBAGE = "garbage"  # the symptom of a wrong value that varies between identical calls
ZERO_SIGN = "sign of zero"
ONLY_ON = "on:"  # with a variant's name, the trait of a fault that the plain backend does not have
USER = "user"  # the library of a stand-in's findings
LIBRARY_TOO = "library-too"  # the trait of a stand-in's fault that the library's own function has
PRECISIONS = {"tf32": 2.0**-10, "float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23}


class StandInName(NamedTuple):
    """What a user's function is called in an API's place. It goes into ids."""

    function: str
    api: str
    precision: str = ""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        parts = re.fullmatch(rf"([\w.]+) as ([\w.]+)(?: in ({'|'.join(PRECISIONS)}))?", text)
        return cls(*parts.groups("")) if parts else None

    def __str__(self) -> str:
        return f"{self.function} as {self.api}" + f" in {self.precision}" * bool(self.precision)


@dataclass(frozen=True)
class Key:
    """A fault's identity. It leaves out dtype and release, so that one cause is one entry."""

    library: str
    op: str
    api: str
    check: Check
    symptom: str
    traits: frozenset[str]  # the class of input
    order: int = 0  # of the derivative

    @property
    def host(self) -> str:
        """Its library, or that of the API for which a user's function stands."""
        name = StandInName.parse(self.api) if self.library == USER else None
        return name.api.partition(".")[0] if name else self.library

    @property
    def library_has_it(self) -> bool | None:
        """Of a stand-in's fault: whether the library's own function has it too."""
        return LIBRARY_TOO in self.traits if self.library == USER else None

    @property
    def is_numeric(self) -> bool:
        """Whether it is one wrong number, of a value or of a derivative."""
        return self.check in ("value", "gradient")

    @property
    def is_garbage(self) -> bool:
        return self.symptom == GARBAGE

    @property
    def is_hang(self) -> bool:
        return self.symptom == "hang"

    @property
    def variant(self) -> str:
        """The way of running its library that it needs, if any."""
        return min(
            (x.removeprefix(ONLY_ON) for x in self.traits if x.startswith(ONLY_ON)), default=""
        )

    @property
    def input_traits(self) -> frozenset[str]:
        return self.traits - {ONLY_ON + self.variant, LIBRARY_TOO}

    @property
    def id(self) -> str:
        # Corpora in the wild are named by this hash: it must never change.
        fields = [self.library, self.op, self.api, self.check, self.order, self.symptom]
        digest = hashlib.sha256(json.dumps([*fields, sorted(self.traits)]).encode()).hexdigest()
        return f"{self.op}-{digest[:8]}"


@dataclass(frozen=True)
class Caveat:
    """Why a mismatch is to be expected, and so is no fault."""

    name: str
    reason: str
    link: str

    def __str__(self) -> str:
        return f"{self.reason} See {self.link}".removesuffix(" See ")


@dataclass(frozen=True)
class Mismatch:
    """One way in which an outcome is not what it should be, such as one wrong element."""

    key: Key
    severity: Severity
    got: str
    want: str
    at: Shape | None = None  # the wrong element of the result
    allowed: float = 0.0  # the distance from `want` that rounding explains
    operand: int | None = None  # the place of the changed input, or among a program's subjects
    shared_with: int | None = None  # of aliasing: the place of the other subject
    result_dtype: str | None = None
    result_layout: str | None = None  # None when the result is dense
    oracle: OracleKind = "exact"  # that says so
    oracle_name: str = ""  # unless it is exact: what gave `want`, such as "numpy.unwrap"
    caveat: Caveat | None = None  # it is never saved, but worked out when an entry is read

    @property
    def is_proven(self) -> bool:
        """A peer shows that two libraries differ, and not which is wrong."""
        return self.oracle != "peer"

    def has_symptom_of(self, other: "Mismatch") -> bool:
        ours, theirs = ((x.key.check, x.key.order, x.key.symptom) for x in (self, other))
        return ours == theirs

    def with_trait(self, trait: str) -> Self:
        return replace(self, key=replace(self.key, traits=self.key.traits | {trait}))

    def as_garbage(self) -> Self:
        """With the one symptom that all wrong values share once they vary between calls."""
        if not self.key.is_numeric:
            return self
        return replace(self, key=replace(self.key, symptom=GARBAGE), severity="wrong")


@dataclass
class Verdict:
    """What the judge found in one outcome, and how much of it could be checked.

    The sets hold flat positions in the result.
    """

    mismatches: list[Mismatch] = field(default_factory=list)
    expected: list[Mismatch] = field(default_factory=list)  # those with a caveat are kept apart
    refereed: set[int] = field(default_factory=set)  # held to an exact value
    undecided: set[int] = field(default_factory=set)  # of those, too close or too hard to call
    unspecified: set[int] = field(default_factory=set)  # with no right value; not in `refereed`
    inherited: set[int] = field(default_factory=set)  # off where a lower order is already wrong
    excused: Counter[str] = field(default_factory=Counter)  # elements, by convention
    estimated: dict[OracleKind, set[int]] = field(default_factory=dict)  # ruled on by the others
    inconclusive: set[int] = field(default_factory=set)  # those others tried, and none could say
    is_empty: bool = False  # the result has no elements, so its shape and dtype were all to check

    @classmethod
    def of(cls, mismatches: Iterable[Mismatch]) -> Self:
        verdict = cls()
        for mismatch in mismatches:
            verdict.add(mismatch)
        return verdict

    def add(self, mismatch: Mismatch) -> None:
        (self.expected if mismatch.caveat else self.mismatches).append(mismatch)

    def set_aside(self, position: int) -> None:
        """An element that an estimate had ruled on counts as inconclusive after all."""
        for ruled in self.estimated.values():
            ruled.discard(position)
        self.inconclusive.add(position)

    @property
    def all_mismatches(self) -> list[Mismatch]:
        """Faults or not."""
        return self.mismatches + self.expected

    @property
    def decided(self) -> set[int]:
        """The elements that some oracle has found right or wrong."""
        return (self.refereed - self.undecided).union(*self.estimated.values()) - self.inherited

    @property
    def is_judged(self) -> bool:
        return bool(self.all_mismatches or self.is_empty or self.decided)

    @property
    def ruling(self) -> Ruling:
        if self.mismatches:
            # Where two calls disagree, either may be the wrong one.
            is_own = any(each.oracle not in ("peer", "relation") for each in self.mismatches)
            return "wrong" if is_own else "differs"
        if self.expected:
            return "expected"
        is_open = self.undecided or self.unspecified or self.inherited or self.inconclusive
        return "right" if self.is_judged and not is_open else "undecided"
