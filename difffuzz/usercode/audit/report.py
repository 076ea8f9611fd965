"""An audit for people, and as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from rich.text import Text

from difffuzz.model.verdict import Mismatch
from difffuzz.report.documents import finding_document
from difffuzz.report.finding_view import finding_view
from difffuzz.report.text import count, plain
from difffuzz.usercode.audit.analyse.result import Audit

MAX_PLACES = 3
MAX_APIS = 12  # named for one reason


def audit_document(audit: Audit) -> dict[str, Any]:
    findings = []
    for found in audit.ranked:
        calls = audit.wrong_calls[found.finding.key]
        file, _, line = calls[0].place.rpartition(":")
        where = {"file": file, "line": int(line), "calls": [asdict(each) for each in calls]}
        findings.append(finding_document(found) | where)
    unjudged = [
        {"api": api, "reason": reason, "calls": calls}
        for (api, reason), calls in audit.unjudged.most_common()
    ]
    counts = {"calls": audit.calls, "judged": audit.judged, "gradients": audit.gradients}
    expected = [
        {"place": place, "api": api, "why": why} for (place, api), why in audit.expected.items()
    ]
    return {**counts, "unjudged": unjudged, "expected": expected, "findings": findings}


def audit_view(audit: Audit, *, is_saved: bool) -> Text:
    return Text("\n").join([*_findings(audit, is_saved), *map(Text, _summary(audit))])


def _findings(audit: Audit, is_saved: bool) -> Iterator[Text]:
    for found in audit.ranked:
        finding, calls = found.finding, audit.wrong_calls[found.finding.key]
        subject = f"the gradient of {finding.key.api}" if finding.key.order else finding.key.api
        for call in calls[:MAX_PLACES]:
            what = f": {subject} gives {call.got} {_versus(finding.mismatch)} {call.want}"
            yield Text.assemble((plain(call.place), "bold"), plain(what))
        if len(calls) > MAX_PLACES:
            yield Text(f"and {count(len(calls) - MAX_PLACES, 'more line')}")
        label = "new" if found.is_new else "known"
        is_kept = is_saved and found.path
        yield finding_view(finding, f"{label}, in {plain(found.path)}" if is_kept else "not saved")


def _versus(mismatch: Mismatch) -> str:
    """Only an exact value is known to be right, so any other is given with its source."""
    return f"where {mismatch.oracle_name} gives" if mismatch.oracle_name else "for"


def _summary(audit: Audit) -> Iterator[str]:
    for (place, api), why in audit.expected.items():
        yield plain(f"{place}: {api} is not right here, but that is expected. {why}")
    found_text = count(len(audit.found), "fault") if audit.found else "no faults"
    yield (
        f"Saw {count(audit.calls, 'call')}, judged a sample of {audit.judged:,} and "
        f"{count(audit.gradients, 'gradient')}, and found {found_text}."
    )
    by_reason = defaultdict(list)
    for (api, reason), calls in audit.unjudged.most_common():
        by_reason[reason].append(f"{api} {calls:,}")
    if by_reason:
        yield f"Could not judge {count(audit.unjudged.total(), 'call')}:"
    for reason, apis in by_reason.items():
        more = f", and {len(apis) - MAX_APIS} more" if len(apis) > MAX_APIS else ""
        yield plain(f"  {reason}: {', '.join(apis[:MAX_APIS])}{more}")
