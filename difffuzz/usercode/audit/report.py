"""An audit for people, and as JSON."""

import hashlib
import linecache
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from rich.text import Text

from difffuzz.model.verdict import Mismatch
from difffuzz.report.documents import finding_document
from difffuzz.report.finding_view import finding_view
from difffuzz.report.text import count, plain
from difffuzz.usercode.audit.analyse.result import Audit, Nonfinite
from difffuzz.usercode.audit.records import Observation, Place
from difffuzz.usercode.frames import place_text

MAX_PLACES = 3
MAX_APIS = 12  # named for one reason
# An observation's values for the keys of a finding that only an entry of a corpus has.
_OF_NO_ENTRY: dict[str, Any] = {
    **dict.fromkeys(("layer", "mode", "same_as", "decision", "baseline", "library_too")),
    **{key: [] for key in ("steps", "modes", "wrt", "needs", "extents", "answers")},
    "sparse": False,
    "new": True,
    "saved": False,
    "status": "open",
}


def audit_document(audit: Audit) -> dict[str, Any]:
    findings = []
    for found in audit.ranked:
        calls = audit.wrong_calls[found.finding.key]
        file, _, line = calls[0].place.rpartition(":")
        where = {"file": file, "line": int(line), "calls": [asdict(each) for each in calls]}
        findings.append(finding_document(found) | where)
    findings += map(_observation_document, _grouped(audit.observations))
    unjudged = [
        {"api": api, "reason": reason, "calls": calls}
        for (api, reason), calls in audit.unjudged.most_common()
    ]
    return {
        "calls": audit.calls,
        "judged": audit.judged,
        "gradients": audit.gradients,
        "pairs": {"seen": len(audit.pairs), "judged": sum(audit.pairs.values())},
        "compared": audit.compared,
        "checked": audit.checked,
        "unjudged": unjudged,
        "expected": [
            {"place": place, "api": api, "why": why} for (place, api), why in audit.expected.items()
        ],
        "findings": findings,
        "nonfinite": [_nonfinite_document(each) for each in audit.nonfinite],
    }


def audit_view(audit: Audit, *, is_saved: bool) -> Text:
    parts = [
        *(text for each in audit.nonfinite for text in _nonfinite_view(each)),
        *_findings(audit, is_saved),
        *(text for each in _grouped(audit.observations) for text in _observation_view(each)),
    ]
    return Text("\n").join([*parts, *map(Text, _summary(audit))])


def _grouped(observations: Sequence[Observation]) -> list[list[Observation]]:
    """Those of one fault, one for each line."""
    groups: dict[str, dict[object, Observation]] = defaultdict(dict)
    for each in sorted(observations, key=lambda each: each.severity == "precision"):
        groups[each.summary].setdefault(each.place[:2], each)
    return [list(group.values()) for group in groups.values()]


def _observation_document(group: Sequence[Observation]) -> dict[str, Any]:
    first = group[0]
    name = f"audit-{hashlib.sha256(first.summary.encode()).hexdigest()[:8]}"
    calls = [
        {"place": place_text(*x.place[:2]), "got": str(x.got), "want": str(x.want)} for x in group
    ]
    is_gross = first.severity != "precision"
    return {
        **_OF_NO_ENTRY,
        **{key: value for key, value in vars(first).items() if key != "place"},
        "id": name,
        "cause": name,
        "op": first.api,
        "order": int(first.check == "gradient"),
        "got": _json(first.got),
        "want": _json(first.want),
        "backends": [first.backend],
        "dtypes": [first.dtype],
        "priority": "high" if is_gross else "low",
        "why": "it showed in the program's own run",
        **_where(first.place),
        "calls": calls,
    }


def _json(number: float | str) -> float | str:
    """JSON has no NaN or inf."""
    with suppress(ValueError):
        return float(number) if math.isfinite(float(number)) else str(number)
    return number


def _nonfinite_document(nonfinite: Nonfinite) -> dict[str, Any]:
    origin, explanation = nonfinite
    return {
        "api": explanation.api,
        **_where(origin.place),
        "phase": origin.phase,
        "why": explanation.why,
        "module": origin.module or None,
        "value": "nan" if origin.is_nan else "inf",
        "dtype": origin.dtype,
        "reached": origin.sink,
        "inputs": explanation.inputs,
        "snippet": explanation.snippet,
    }


def _where(place: Place) -> dict[str, Any]:
    file, _, line = place_text(*place[:2]).rpartition(":")
    return {"file": file, "line": int(line), "inside": _inside(place) or None}


def _inside(place: Place) -> str:
    file = place.inner_file.rpartition(f"-packages{os.sep}")[2]
    return f"{file}:{place.inner_line}" if file else ""


def _heading(place: Place, what: str) -> Text:
    return Text.assemble((plain(place_text(*place[:2])), "bold"), plain(f": {what}"))


def _nonfinite_view(nonfinite: Nonfinite) -> Iterator[Text]:
    origin, explanation = nonfinite
    value, api = "a NaN" if origin.is_nan else "an inf", explanation.api
    subject = f"the gradient of {api}" if origin.phase == "backward" else api
    yield _heading(origin.place, f"{value} began in {subject}, and reached {origin.sink}")
    passes = origin.backward_passes
    where = [
        *[f"in {origin.module}"] * bool(origin.module),
        *[f"at {_inside(origin.place)}"] * bool(origin.place.inner_file),
        *[f"after {count(passes, 'backward pass', 'backward passes')}"] * bool(passes),
    ]
    source = linecache.getline(*origin.place[:2]).strip()
    lines = [source, ", ".join(where), f"Why: {explanation.why}.", *explanation.inputs]
    yield from (Text(plain(f"  {line}")) for line in lines if line)
    yield _code(explanation.snippet)


def _observation_view(group: Sequence[Observation]) -> Iterator[Text]:
    for each in group[:MAX_PLACES]:
        subject = f"the gradient of {each.api}" if each.check == "gradient" else each.api
        inside = f", at {_inside(each.place)}" if each.place.inner_file else ""
        yield _heading(
            each.place, f"{subject} gives {_short(each.got)} for {_short(each.want)}{inside}"
        )
    if len(group) > MAX_PLACES:
        yield Text(f"and {count(len(group) - MAX_PLACES, 'more line')}")
    yield Text(plain(f"{group[0].severity}  {group[0].summary}"))
    yield _code(group[0].snippet)


def _short(number: float | str) -> str:
    return f"{number:.7g}" if isinstance(number, float) else number


def _code(snippet: str) -> Text:
    return Text("".join(f"    {plain(line)}\n" for line in snippet.splitlines()))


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
    by_reason = defaultdict(list)
    for (api, reason), calls in audit.unjudged.most_common():
        by_reason[reason].append(f"{api} {calls:,}")
    if by_reason:
        yield f"Could not judge {count(audit.unjudged.total(), 'call')}:"
    for reason, apis in by_reason.items():
        more = f", and {len(apis) - MAX_APIS} more" if len(apis) > MAX_APIS else ""
        yield plain(f"  {reason}: {', '.join(apis[:MAX_APIS])}{more}")
    yield from _verdict(audit)


def _verdict(audit: Audit) -> Iterator[str]:
    if audit.checked:
        yield plain(f"Checked the custom gradients of {', '.join(audit.checked)}.")
    if audit.compared:
        yield f"Held {count(audit.compared, 'compiled call')} to an eager run."
    faults = len(audit.found) + len(_grouped(audit.observations))
    judged, seen = sum(audit.pairs.values()), len(audit.pairs)
    rank = f"Rank {plain(os.environ['RANK'])}: " if "RANK" in os.environ else ""
    yield (
        f"{rank}Saw {count(audit.calls, 'call')}, and judged a sample of {audit.judged:,} and "
        f"{count(audit.gradients, 'gradient')}. That covers {judged:,} of "
        f"{count(seen, 'pair')} of a line and a function ({100 * judged // max(seen, 1)}%)."
    )
    found = f"Found {count(faults, 'fault') if faults else 'no fault'} in what was judged"
    if audit.nonfinite:
        first = place_text(*audit.nonfinite[0].origin.place[:2])
        yield plain(f"{found}. A NaN or inf that matters began at {first}.")
    else:
        yield f"{found}, and no NaN or inf that matters."
