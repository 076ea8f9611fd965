"""The answers to `list` and `triage`."""

from collections.abc import Iterator, Sequence
from typing import Any

from difffuzz.corpus.links import Link
from difffuzz.model.finding import Decision, Entry
from difffuzz.model.verdict import SEVERITIES
from difffuzz.report.facts import decision_text, state_of
from difffuzz.report.text import count, plain
from difffuzz.triage.causes import Cause
from difffuzz.triage.priority import priority


def list_lines(causes: Sequence[Cause[Any]]) -> Iterator[str]:
    """Each cause's other entries are set in beneath it."""
    entries = [each for cause in causes for each in cause.entries]
    width, reason = max((len(each.id) for each in entries), default=0), ""
    for cause in causes:
        if reason != (reason := _reason(cause.leader)):
            yield reason
        for each in cause.entries:
            state = state_of(each) if each is cause.leader else f"  {state_of(each)}"
            mark = decision_text(each.decision) if each.decision else ""
            remark = each.mismatch.caveat.link if each.mismatch.caveat else mark
            line = f"{state:<11} {each.id:<{width}}  {each.summary}"
            yield plain(f"{line}  ({remark})" if remark else line)
    yield f"{count(len(entries), 'entry', 'entries')}, of {count(len(causes), 'cause')}."


def _reason(leader: Entry) -> str:
    if leader.mismatch.caveat:
        return "# To be expected, and no fault."
    if leader.status == "fixed":
        return "# Fixed."
    return "# Priority {}. {}".format(*priority(leader))


def list_document(causes: Sequence[Cause[Any]]) -> list[dict[str, object]]:
    """Programs rely on its order, which is by status, severity and id, and not by rank."""
    rows = [
        {
            "id": each.id,
            "severity": each.mismatch.severity,
            **{name: getattr(each, name) for name in ("status", "summary", "same_as")},
            "steps": each.case.steps,
            "oracle": each.mismatch.oracle,
            **{name: getattr(each.key, name) for name in ("op", "library", "api", "check")},
            **priority(each)._asdict(),
            "cause": cause.leader.id,
            "rank": place,
            **decision_fields(each.decision or cause.decision),
        }
        for place, cause in enumerate(causes, 1)
        for each in cause.entries
    ]
    return sorted(
        rows, key=lambda x: (x["status"] != "open", SEVERITIES.index(x["severity"]), x["id"])
    )


def triage_document(causes: Sequence[Cause[Any]], links: Sequence[Link]) -> dict[str, object]:
    return {
        "entries": sum(len(cause.entries) for cause in causes),
        "causes": [
            {
                "rank": place,
                "id": cause.leader.id,
                "summary": cause.leader.summary,
                **priority(cause.leader)._asdict(),
                **decision_fields(cause.decision),
                "others": [each.id for each in cause.others],
            }
            for place, cause in enumerate(causes, 1)
        ],
        "links": [link._asdict() for link in links],
    }


def decision_fields(decision: Decision | None) -> dict[str, str | None]:
    return {
        "decision": decision.kind if decision else None,
        "decision_url": (decision.url or None) if decision else None,
        "decision_note": (decision.note or None) if decision else None,
    }
