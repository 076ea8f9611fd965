"""What the judge makes of an outcome."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from difffuzz.model.dtypes import Shape

Check = Literal["value", "gradient", "shape", "dtype", "structure", "mutation", "crash"]
Severity = Literal["crash", "wrong", "range", "precision"]
SEVERITIES: tuple[Severity, ...] = ("crash", "wrong", "range", "precision")  # worst first
Ruling = Literal["right", "wrong", "undecided", "refuses"]
GARBAGE = "garbage"  # the symptom of a wrong value that varies between identical calls
ZERO_SIGN = "sign of zero"
ONLY_ON = "on:"  # with a variant's name, the trait of a fault that the plain backend does not have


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
        return self.traits - {ONLY_ON + self.variant}

    @property
    def id(self) -> str:
        # Corpora in the wild are named by this hash: it must never change.
        fields = [self.library, self.op, self.api, self.check, self.order, self.symptom]
        digest = hashlib.sha256(json.dumps([*fields, sorted(self.traits)]).encode()).hexdigest()
        return f"{self.op}-{digest[:8]}"


@dataclass(frozen=True)
class Fault:
    key: Key
    severity: Severity
    got: str
    want: str
    at: Shape | None = None  # the wrong element of the result
    allowed: float = 0.0  # the distance from `want` that rounding explains
    operand: int | None = None  # the place of the input that was changed
    result_dtype: str | None = None
    result_layout: str | None = None  # None when the result is dense


@dataclass
class Verdict:
    """On one library's outcome. The sets hold flat positions in the result."""

    faults: list[Fault] = field(default_factory=list)
    refereed: set[int] = field(default_factory=set)
    undecided: set[int] = field(default_factory=set)
    unspecified: set[int] = field(default_factory=set)  # with no right value; not in `refereed`
    inherited: set[int] = field(default_factory=set)  # off where a lower order is already wrong
    excused: Counter[str] = field(default_factory=Counter)  # elements, by convention

    @property
    def ruling(self) -> Ruling:
        if self.faults:
            return "wrong"
        return "undecided" if self.undecided or self.unspecified or self.inherited else "right"
