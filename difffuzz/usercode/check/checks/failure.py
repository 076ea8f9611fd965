"""What a check has seen go wrong on one sample."""

from dataclasses import dataclass, field
from typing import Literal

from difffuzz.model.verdict import Check, Severity
from difffuzz.usercode.check.function.under_test import Results
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.trees import Path
from difffuzz.usercode.check.libraries.base import Way

# How it was seen, which is also how a snippet shows it again.
Test = Literal[
    "mutation", "shape", "against", "float64", "way", "backward", "cotangent", "linearity", "slope"
]
CHECKS: dict[Test, Check] = {
    **dict.fromkeys(("mutation", "cotangent"), "mutation"),
    **dict.fromkeys(("against", "float64", "way"), "value"),
    **dict.fromkeys(("linearity", "slope"), "gradient"),
    "shape": "shape",
    "backward": "crash",
}


@dataclass(frozen=True, eq=False)
class Flaw:
    test: Test
    severity: Severity
    cause: str  # one line
    sample: Sample
    got: float | str
    want: float | str
    allowed: float = 0.0
    result: Path = ()  # which of the function's, for a wrong value
    variable: Path = ()  # the array that was changed, or that a gradient is by
    position: int = 0  # of the worst element, among the real numbers of that result or gradient
    cotangents: Results = field(default_factory=dict)
    way: Way | None = None
    factor: float | None = None  # of the cotangent, or of the gradient over the truth
    may_be_chance: bool = False  # it could come from an input that lies on a jump or a kink

    def continues(self, other: "Flaw") -> bool:
        """Whether it is the same fault, on another sample."""
        ours, theirs = (
            (x.test, x.severity, x.may_be_chance, x.variable[:2], x.way and x.way.name)
            for x in (self, other)
        )
        return ours == theirs
