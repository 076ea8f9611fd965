"""The order in which findings are worth reading, and which of them have one cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from difffuzz.judge.traits import MODE, OF_VALUES, SLIGHT
from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES

# Traits of inputs that few programs have, and that a maintainer may dispute.
_ODD = frozenset(OF_VALUES.keys() - {"zero", "negative"} | {"complex", "empty", "mixed-dtypes"})
_ODD_DTYPES = ("float16", "bfloat16", "bool")


class Cause(NamedTuple):
    finding: Finding  # the entry that the others are linked to
    others: list[Finding]


def rank(finding: Finding) -> tuple[int, ...]:
    """The worst first. Among equals, a silent wrong number on plain input."""
    key, fault = finding.key, finding.fault
    has_no_number = key.is_numeric and ("inf" in fault.want or "nan" in fault.want)
    return (
        finding.status != "open",
        SEVERITIES.index(fault.severity),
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
    """Ranked. Within a severity, each library's op is heard once before any is heard again."""
    by_id = {finding.id: finding for finding in findings}
    linked: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in sorted(by_id.values(), key=rank):
        linked[_root(finding, by_id)].append(finding)
    heard: Counter[tuple[str, str]] = Counter()
    placed = []
    for root in sorted(linked, key=lambda id: rank(by_id[id])):
        first = by_id[root]
        status, severity, *rest = rank(first)
        subject = first.key.library, first.key.op
        cause = Cause(first, [each for each in linked[root] if each is not first])
        placed.append(((status, severity, heard[subject], *rest), cause))
        heard[subject] += 1
    return [cause for _, cause in sorted(placed, key=lambda each: each[0])]


def _root(finding: Finding, by_id: dict[str, Finding]) -> str:
    """People edit the links, so they may dangle or go round."""
    path = [finding.id]
    while (link := by_id[path[-1]].same_as) in by_id:
        if link in path:
            return min(path[path.index(link) :])
        path.append(str(link))
    return path[-1]
