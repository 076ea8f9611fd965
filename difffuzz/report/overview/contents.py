"""What the three forms of a report have in common."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from difffuzz.corpus.links import Link
from difffuzz.corpus.tried import Tried
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES
from difffuzz.registry import REGISTRY
from difffuzz.triage.causes import Cause, causes

MEANINGS = {
    "crash": "On valid input the process died or hung, or an internal assertion fired.",
    "wrong": "A wrong value, shape or dtype, on input of ordinary size or on inf, NaN or zero.",
    "range": "Wrong only near the ends of the dtype's range.",
    "precision": "Digits are lost, while the error is small beside the op's ordinary outputs.",
    "clean": "Some calls were judged right, none wrong, and it has no open entry.",
    "unsettled": "It gave suspect answers that have no open entry: not shrunk, or not confirmed.",
    "unjudged": "It answered calls, but none could be judged.",
    "refused": "It raised an ordinary exception on every call.",
    "not tried": "No run on this corpus has called it.",
    "none": "The op has no API in this library.",
}


@dataclass(frozen=True)
class Cell:
    """One library on one op."""

    is_offered: bool
    calls: Counter[str]  # by result
    open_entries: Sequence[Finding]  # the open ones

    @property
    def state(self) -> str:
        """One of MEANINGS."""
        if self.open_entries:
            return min((each.mismatch.severity for each in self.open_entries), key=SEVERITIES.index)
        if not self.is_offered:
            return "none"
        states = {
            "faulty": "unsettled",
            "right": "clean",
            "unjudged": "unjudged",
            "refused": "refused",
        }
        return next((state for result, state in states.items() if self.calls[result]), "not tried")

    @property
    def worst_ulps(self) -> float | None:
        found = (extent.worst.ulps for each in self.open_entries for extent in each.extents)
        return max(filter(None, found), default=None)


@dataclass(frozen=True)
class Contents:
    findings: Sequence[Finding]
    tried: Tried
    links: Sequence[Link] = ()

    @cached_property
    def causes(self) -> list[Cause[Finding]]:
        return causes(self.findings, self.links)

    @property
    def worst(self) -> list[Finding]:
        """The first three that nobody has dealt with."""
        leaders = (cause.leader for cause in self.causes if not cause.decision)
        return list(islice((each for each in leaders if each.is_open_fault), 3))

    @cached_property
    def support(self) -> dict[str, dict[str, Cell]]:
        """By op and library."""
        calls: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for subject, counts in self.tried.items():
            calls[subject.op, subject.library].update(counts)
        open_entries = defaultdict(list)
        for finding in self.findings:
            if finding.is_open_fault:
                open_entries[finding.key.op, finding.key.library].append(finding)
        return {
            name: {
                x: Cell(
                    any(api.library == x for api in op.apis), calls[name, x], open_entries[name, x]
                )
                for x in REGISTRY.libraries
            }
            for name, op in sorted(REGISTRY.ops.items())
        }

    @property
    def libraries(self) -> list[str]:
        """Those that are loaded, and any other that has an entry, such as "user"."""
        return list(dict.fromkeys([*REGISTRY.libraries, *(x.key.library for x in self.findings)]))

    @property
    def releases(self) -> list[str]:
        """Those that runs have tried."""
        return sorted({f"{subject.library} {subject.release}" for subject in self.tried})

    @property
    def open_causes(self) -> Counter[tuple[str, str]]:
        """By library and severity."""
        firsts = (cause.leader for cause in self.causes if cause.leader.is_open_fault)
        return Counter((each.key.library, each.mismatch.severity) for each in firsts)
