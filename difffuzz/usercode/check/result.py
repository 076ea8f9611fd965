"""What a check returns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from difffuzz.model.verdict import Check, OracleKind, Severity
from difffuzz.report.text import count, plain

MAX_LINE_LENGTH = 200
_STAGES = {
    "example": "on the example",
    "near": "on ordinary inputs",
    "extreme": "only on extreme inputs",
    "drawn": "on inputs from the strategies",
}


@dataclass(frozen=True)
class CheckFinding:
    """One fault of the function. `snippet` is a script that fails for as long as it is there.

    `oracle` says what `want` came from: "peer" is the function given as `against`, "wider" a run
    in float64, and "relation" the function itself, as in finite differences. It is None where
    nothing had to be compared: for a crash, or an array that was changed in place.
    """

    id: str
    summary: str
    check: Check
    severity: Severity
    inputs: str  # where it first showed: "example", "near", "extreme" or "drawn"
    got: float | str
    want: float | str
    dtype: str
    elements: int
    snippet: str
    oracle: OracleKind | None = field(default=None, compare=False, kw_only=True)

    def __str__(self) -> str:
        lines = (
            line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]} ..."
            for line in map(plain, self.snippet.splitlines())
        )
        numbers = "".join(
            f"; shrunk, it gives {got:.7g} for {want:.7g}"
            for got, want in [(self.got, self.want)]
            if isinstance(got, float) and isinstance(want, float) and self.check != "mutation"
        )
        head = f"{self.severity}  {plain(self.summary)}\n  seen {_STAGES[self.inputs]}{numbers}"
        return "\n    ".join([head, *lines])


@dataclass(frozen=True)
class CheckResult:
    """What `check` found. It prints as the report, and is true if it is `ok`."""

    function: str
    library: str
    seed: int
    findings: Sequence[CheckFinding] = ()
    notes: Sequence[str] = ()  # what could not be checked, and why
    checked: Sequence[str] = ()  # what was checked, in words
    cases: Mapping[str, int] = field(default_factory=dict)  # by kind of input, and "raised"
    lengths: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # the longest, by axis

    @property
    def ok(self) -> bool:
        """Whether it has no finding above `precision`."""
        return all(each.severity == "precision" for each in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return "\n".join([*(f"{each}\n" for each in self.findings), *self._summary()])

    def _summary(self) -> Iterator[str]:
        yield from map(plain, self.notes)
        tried = sum(self.cases.values()) - self.cases.get("raised", 0)
        extreme = f" ({self.cases['extreme']:,} extreme)" if "extreme" in self.cases else ""
        found = count(len(self.findings), "fault") if self.findings else "no faults"
        if self.lengths:
            yield plain(f"Longest: {', '.join(f'{x} = {y:,}' for x, y in self.lengths.items())}.")
        yield plain(
            f"{self.function} ({self.library}): {found} in {count(tried, 'input')}{extreme}, "
            f"seed {self.seed}. Checked: {', '.join(self.checked)}."
        )


def check_document(result: CheckResult) -> dict[str, Any]:
    """A finding has the keys of one of `run`, where they apply."""
    shared = {"op": result.function, "api": result.function, "backend": result.library}
    findings = [
        {
            **{name: _json(value) for name, value in vars(each).items()},
            **shared,
            "library": "user",
            "sparse": False,
        }
        for each in result.findings
    ]
    return {**vars(result), "findings": findings}


def _json(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
