"""What a program's processes wrote down, sorted for judging."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from difffuzz.ops.left_out import reason_left_out
from difffuzz.usercode.audit import records
from difffuzz.usercode.audit.analyse.result import Audit
from difffuzz.usercode.audit.records import (
    Observation,
    RecordedCall,
    RecordedOrigin,
    RecordedResult,
    Totals,
)


@dataclass
class Recording:
    firsts: list[RecordedCall] = field(default_factory=list)  # of each group
    repeats: list[RecordedCall] = field(default_factory=list)  # each group's second comes first
    ends: dict[int, RecordedResult] = field(default_factory=dict)
    origins: list[RecordedOrigin] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    totals: list[Totals] = field(default_factory=list)
    recorded: Counter[str] = field(default_factory=Counter)  # by group

    @classmethod
    def read(cls, folder: Path) -> Self:
        self, turns = cls(), {}
        for record in records.read(folder):
            match record:
                case RecordedCall(number, group):
                    turns[number] = self.recorded[group]
                    (self.repeats if self.recorded[group] else self.firsts).append(record)
                    self.recorded[group] += 1
                case RecordedResult(number):
                    self.ends[number] = record
                case RecordedOrigin():
                    self.origins.append(record)
                case Observation():
                    self.observations.append(record)
                case Totals():
                    self.totals.append(record)
        self.repeats.sort(key=lambda call: turns[call.number])
        return self

    def count(self, audit: Audit, reasons: Mapping[str, str]) -> None:
        """`reasons` says by group why it was not judged, or is "" if it was."""
        by_group: Counter[str] = Counter()
        for totals in self.totals:
            by_group += totals.by_group
            audit.compared += totals.compared
            audit.checked += totals.checked
            for (path, place, reason), calls in totals.unrecorded.items():
                if not reason_left_out(path):
                    audit.unjudged[path, reason] += calls
                    audit.pairs.setdefault((place, path), False)
                    audit.calls += calls
        by_group |= self.recorded  # all that a crash leaves
        audit.calls += by_group.total()
        for call in self.firsts:
            if reason := reasons[call.group]:
                audit.unjudged[call.path, reason] += by_group[call.group]
            pair = call.place, call.path
            audit.pairs[pair] = audit.pairs.get(pair) or not reason
