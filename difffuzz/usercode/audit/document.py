"""An audit as JSON."""

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from difffuzz.report.documents import finding_document
from difffuzz.report.list_view import decision_fields
from difffuzz.usercode.audit.analyse.result import Audit, Nonfinite
from difffuzz.usercode.audit.records import Observation, Place
from difffuzz.usercode.frames import place_text

# An observation's values for the keys of a finding that only an entry of a corpus has.
_OF_NO_ENTRY: dict[str, Any] = {
    **dict.fromkeys(("layer", "mode", "same_as", "baseline", "library_too")),
    **decision_fields(None),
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
    findings += map(_observation_document, audit.observed_faults)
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
    return {"file": file, "line": int(line), "inside": place.inside or None}
