"""Running saved cases again, against today's libraries and today's referee."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from difffuzz.backends.backend import Backend
from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.pool import Pool
from difffuzz.campaign import describe
from difffuzz.campaign.suspect import Suspect, is_same_symptom
from difffuzz.judge.trial import Trial
from difffuzz.model.errors import CannotRun
from difffuzz.model.finding import Environment, Finding
from difffuzz.model.outcome import Refused
from difffuzz.ops import CATALOGUE

State = Literal["still-fails", "fixed", "regressed", "changed", "cannot-run"]

# An intermittent fault is repeated until the odds of missing it are this low.
ODDS_OF_A_MISS = 0.001
MOST_REPEATS = 500
_VECTORS = "it depends on the CPU's vector width"


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    state: State
    note: str = ""
    is_faulty: bool = False  # some fault showed, the recorded one or another
    environment: Environment | None = None

    @property
    def is_regression(self) -> bool:
        return self.is_faulty and self.finding.status == "fixed"

    def recorded_in(self, entry: Finding) -> Finding:
        """The entry, brought up to date with this replay."""
        if self.state == "fixed" and entry.status == "open":
            return replace(entry, status="fixed", fixed_in=self.environment)
        if self.state in ("still-fails", "regressed") and self.environment:
            return replace(entry.also_seen(self.environment), status="open", fixed_in=None)
        return entry


def replay(findings: Sequence[Finding], backends: Sequence[str]) -> Iterator[Replayed]:
    names = [dialect_of(finding.fault.key.library).name for finding in findings]
    with Pool([name for name in backends if name in names]) as pool:
        for finding, name in zip(findings, names, strict=True):
            try:
                if name not in backends:
                    raise CannotRun(f"it needs the {name} backend")
                replayed = _replay(finding, pool.get(name))
            except CannotRun as problem:
                replayed = Replayed(finding, "cannot-run", str(problem))
            yield replayed


def _replay(finding: Finding, backend: Backend) -> Replayed:
    fault, here = finding.fault, backend.environment
    op = CATALOGUE[fault.key.op]
    if not backend.dialect.compiles:
        backend.refresh()  # the last entry may have left memory corrupted
    trial = Trial(op, finding.case)
    suspect = Suspect(
        backend,
        op.api(fault.key.api),
        spelled_out=True,
        repeats=repeats_for(finding),
        gives_garbage=fault.key.is_garbage,
    )
    outcome, verdict = suspect.examine(trial, fault.at)

    note = _VECTORS if finding.needs_vectors else ""
    if any(is_same_symptom(fault, each) for each in verdict.faults):
        state: State = "regressed" if finding.status == "fixed" else "still-fails"
        return Replayed(finding, state, note, True, here)
    if verdict.faults:
        summary = describe.summary(verdict.faults[0], trial.case, ())
        return Replayed(finding, "changed", f"now {summary}", True)
    if verdict.inherited:
        return Replayed(finding, "changed", "now it follows from a fault of a lower order", True)
    if isinstance(outcome, Refused):
        # A clean refusal is the cure for a crash. Where there was a result, it is a change.
        state = "fixed" if fault.key.check == "crash" else "changed"
        return Replayed(finding, state, f"now it raises {outcome.message}", False, here)
    if fault.at is not None and trial.position(fault.at) in verdict.undecided | verdict.unspecified:
        return Replayed(finding, "cannot-run", "the referee cannot decide this value")
    seen_with = sorted({each.vectors for each in finding.seen})
    if finding.needs_vectors and here.vectors not in seen_with:
        note = f"{_VECTORS}: seen with {', '.join(seen_with)}; this one has {here.vectors}"
        return Replayed(finding, "cannot-run", note)
    return Replayed(finding, "fixed", note, False, here)


def repeats_for(finding: Finding) -> int:
    # Laplace's estimate of the rate: five hits in five tries do not make a certainty.
    rate = (finding.hits + 1) / (finding.tries + 2)
    needed = math.log(ODDS_OF_A_MISS) / math.log1p(-rate)
    return min(math.ceil(needed), MOST_REPEATS)
