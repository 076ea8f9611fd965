"""The order in which findings are worth reading, and which of them have one cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

from difffuzz.judge.traits import MODE, SLIGHT
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES, Key
from difffuzz.triage.priority import EXTREME

# Traits of inputs that few programs have, and that a maintainer may dispute.
_ODD = EXTREME | {"complex", "empty", "mixed-dtypes"}
_ODD_DTYPES = ("float16", "bfloat16", "bool")
_SOURCE_LINE = re.compile(r'"[\w.]+":\d+')


class Cause(NamedTuple):
    finding: Finding  # the entry that the others are linked to
    others: list[Finding]


def rank(finding: Finding) -> tuple[int, ...]:
    """The worst first. Among equals, a silent wrong number on plain input."""
    key, mismatch = finding.key, finding.mismatch
    has_no_number = key.is_numeric and ("inf" in mismatch.want or "nan" in mismatch.want)
    return (
        2 if mismatch.caveat else finding.status != "open",
        SEVERITIES.index(mismatch.severity),
        not mismatch.is_proven,
        SLIGHT in key.traits,
        has_no_number,
        len(key.traits & _ODD) + (finding.case.dtype in _ODD_DTYPES),
        key.order + any(trait.startswith(MODE) for trait in key.traits),
        key.symptom in ("nan", "inf"),  # these at least get noticed
        not any(answer.ruling == "right" for answer in finding.answers),
        not key.is_numeric,
        len(key.traits),
    )


def causes(findings: Iterable[Finding]) -> list[Cause]:
    """Ranked. Within a severity, each library's op comes once before any comes again."""
    by_id = {finding.id: finding for finding in findings}
    linked: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(by_id.values(), key=rank):
        linked[_root(finding, by_id)].append(finding)
    listed: Counter[tuple[str, str]] = Counter()
    placed = []
    for root in sorted(linked, key=lambda id: rank(by_id[id])):
        first = by_id[root]
        status, severity, *rest = rank(first)
        subject = first.key.library, first.key.op
        cause = Cause(first, [each for each in linked[root] if each is not first])
        placed.append(((status, severity, listed[subject], *rest), cause))
        listed[subject] += 1
    return [cause for _, cause in sorted(placed, key=lambda each: each[0])]


def sign_of_cause(key: Key, got: str) -> Hashable:
    """Entries have one cause if they fail on one line of source, whatever their ops. So do two
    APIs of one op that fail alike on the same class of input, as one calls the other."""
    if key.symptom == "internal assertion" and (line := _SOURCE_LINE.search(got)):
        return key.library, line[0]
    return replace(key, api="")


def _root(finding: Finding, by_id: dict[str, Finding]) -> str:
    """People edit the links, so they may dangle or go round. A fault and what is to be expected
    are never one finding, or one would hide the other."""
    path = [finding.id]
    while (link := by_id[path[-1]].same_as) in by_id:
        if bool(by_id[str(link)].mismatch.caveat) != bool(finding.mismatch.caveat):
            break
        if link in path:
            return min(path[path.index(link) :])
        path.append(str(link))
    return path[-1]
