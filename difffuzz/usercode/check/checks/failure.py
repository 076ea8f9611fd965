"""What a check has seen go wrong on one sample."""

from dataclasses import dataclass, field
from typing import Literal

from difffuzz.backends.runtime import ExecutionMode
from difffuzz.model.verdict import Check, OracleKind, Severity
from difffuzz.usercode.check.function.under_test import Results
from difffuzz.usercode.check.inputs.sample import Sample
from difffuzz.usercode.check.inputs.trees import KeyPath

# Which comparison failed. These words are part of findings' ids, so they must never change.
FailureKind = Literal[
    "mutation",  # an argument was changed in place
    "shape",  # the shapes differ from the other function's, or between execution modes
    "against",  # the values differ from the other function's,
    "float64",  # from those of a run in float64,
    "way",  # or between execution modes
    "layout",  # or from those on contiguous inputs in clean memory
    "mask",  # a mask of -inf gives NaN in one place, though it is taken in another
    "compile",  # it raises only when it is compiled
    "backward",  # the backward pass raises,
    "cotangent",  # changes the cotangent in place,
    "linearity",  # is not linear in the cotangent,
    "slope",  # or differs from finite differences,
    "gradients",  # or from the other function's
]
_REPORTED_AS: dict[FailureKind, tuple[Check, OracleKind | None]] = {
    "mutation": ("mutation", None),
    "shape": ("shape", "peer"),
    "against": ("value", "peer"),
    "float64": ("value", "wider"),
    "way": ("value", "relation"),
    "layout": ("value", "relation"),
    "mask": ("value", "relation"),
    "compile": ("crash", None),
    "backward": ("crash", None),
    "cotangent": ("mutation", None),
    "linearity": ("gradient", "relation"),
    "slope": ("gradient", "relation"),
    "gradients": ("gradient", "peer"),
}


@dataclass(frozen=True, eq=False)
class Failure:
    kind: FailureKind
    severity: Severity
    cause: str  # one line
    sample: Sample
    got: float | str
    want: float | str
    allowed: float = 0.0
    result: KeyPath = ()  # which of the function's results has the wrong value
    variable: KeyPath = ()  # the array that was changed, or that a gradient is by
    position: int = 0  # of the worst element, among the real numbers of that result or gradient
    cotangents: Results = field(default_factory=dict)
    mode: ExecutionMode | None = None
    factor: float | None = None  # of the cotangent, or of the gradient over the truth
    may_be_spurious: bool = False  # it could come from an input that lies on a jump or a kink
    is_at_a_tie: bool = False  # so it is confirmed on inputs with the same ties

    @property
    def check(self) -> Check:
        return _REPORTED_AS[self.kind][0]

    @property
    def oracle(self) -> OracleKind | None:
        return "relation" if self.mode else _REPORTED_AS[self.kind][1]

    def is_same_fault(self, other: "Failure") -> bool:
        """Whether the two have one cause, though their samples may differ."""
        ours, theirs = (
            (
                x.kind,
                x.severity,
                x.may_be_spurious,
                x.is_at_a_tie,
                x.variable[:2],
                x.mode and x.mode.name,
            )
            for x in (self, other)
        )
        return ours == theirs
