"""The JSON that other programs rely on. Add keys; never rename or drop one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from difffuzz.diagnose.explain import Explanation
from difffuzz.engine.statistics import Statistics
from difffuzz.investigate.events import Found
from difffuzz.model import numerals
from difffuzz.model.dtypes import kind
from difffuzz.model.verdict import Mismatch
from difffuzz.replay.compare import Upgrade, transitions
from difffuzz.replay.entries import Replayed
from difffuzz.report.list_view import decision_fields
from difffuzz.triage.priority import priority

Document = dict[str, Any]


def run_document(
    seconds: float, searched: float, seed: int, statistics: Statistics, found: Sequence[Found]
) -> Document:
    return {
        "seconds": round(seconds, 2),
        "searched": round(searched, 2),
        "seed": seed,
        "cases": statistics.cases,
        "values": statistics.values,
        "refereed": statistics.refereed,
        "undecided": statistics.undecided,
        "unspecified": statistics.unspecified,
        "inherited": statistics.inherited,
        "estimated": dict(statistics.estimated),
        "inconclusive": statistics.inconclusive,
        "refused": statistics.calls_that_were("refused"),
        "refusals": dict(statistics.refusals.most_common()),
        "unjudged": statistics.calls_that_were("unjudged"),
        "obstructed": statistics.calls_that_were("obstructed"),
        "excused": dict(statistics.excused),
        "expected": [
            {"caveat": name, "link": link, "calls": calls}
            for (name, link), calls in statistics.expected.most_common()
        ],
        "incidents": dict(statistics.incidents),
        "findings": [finding_document(each) for each in found if not each.is_left_out],
        "left_out": sum(each.is_left_out for each in found),
        "shared_with_baseline": statistics.shared,
    }


def replay_document(results: Iterable[Replayed], upgrades: Iterable[Upgrade]) -> Document:
    entries = [
        {
            "id": each.finding.id,
            "state": each.state,
            "backend": each.backend.name,
            "note": each.note,
            "versions": each.environment.versions if each.environment else None,
            **priority(each.finding)._asdict(),
            "order": each.finding.key.order,
            "mode": each.finding.case.mode or None,
        }
        for each in results
    ]
    return {"entries": entries, "upgrades": [each._asdict() for each in upgrades]}


def bisect_document(versions: Sequence[str], results: Sequence[Replayed]) -> Document:
    """Each release goes by the text that it was asked for by."""
    names = {result.backend: text for text, result in zip(versions, results, strict=True)}
    return {
        "versions": {names[each.backend]: each.state for each in results},
        "notes": {names[each.backend]: each.note for each in results if each.note},
        "turns": [
            {
                "fault": "came" if after.is_faulty else "went",
                "before": names[before.backend],
                "after": names[after.backend],
            }
            for before, after in transitions(results)
        ],
    }


def explain_document(explanation: Explanation) -> Document:
    case = explanation.judge.case
    return {
        "op": case.op,
        "dtype": case.dtype,
        "options": dict(case.options),
        "elements": [
            {
                "inputs": explanation.inputs,
                "truth": each.truth,
                "condition": _number(each.condition),
                "answers": [{**asdict(x), "ulps": _number(x.ulps)} for x in each.answers],
            }
            for each in explanation.elements
        ],
        "derivatives": [
            {
                "order": each.case.order,
                "mode": each.case.mode,
                "wrt": each.case.wrt,
                "truth": each.truth,
                "answers": [{**asdict(x), "ulps": _number(x.ulps)} for x in each.answers],
            }
            for each in explanation.derivatives
        ],
    }


def _number(value: float | None) -> float | str | None:
    return value if value is None or math.isfinite(value) else str(value)


def finding_document(found: Found) -> Document:
    finding = found.finding
    mismatch, key, case = finding.mismatch, finding.mismatch.key, finding.case
    return {
        "id": finding.id,
        "op": key.op,
        "summary": finding.summary,
        "library": key.library,
        "backend": finding.backend,
        "backends": finding.backends,
        "api": key.api,
        "check": key.check,
        "oracle": mismatch.oracle,
        "steps": case.steps,
        "layer": finding.layer or None,
        "order": key.order,
        "mode": case.mode or None,
        "modes": finding.modes,
        "wrt": case.wrt,
        "severity": mismatch.severity,
        "dtype": case.dtype,
        "sparse": bool(case.sparse_operands),
        "elements": case.elements,
        "got": _value(mismatch, mismatch.got),
        "want": _value(mismatch, mismatch.want),
        **priority(finding)._asdict(),
        "cause": found.cause or finding.id,
        **decision_fields(found.decision or finding.decision),
        "library_too": key.library_has_it,
        "baseline": found.on_baseline,
        "new": found.is_new,
        "saved": found.path is not None,
        "status": finding.status,
        "same_as": finding.same_as,
        "needs": finding.needs,
        "dtypes": finding.dtypes,
        "extents": [asdict(extent) for extent in finding.extents],
        "answers": [asdict(answer) for answer in finding.answers],
    }


def _value(mismatch: Mismatch, text: str) -> str | float:
    """A finite real number as a number; anything else as text."""
    if not mismatch.key.is_numeric or not mismatch.result_dtype:
        return text
    if kind(mismatch.result_dtype) == "complex":
        return text
    value: float = numerals.read(text, mismatch.result_dtype).item()
    if isinstance(value, float):
        return float(text) if math.isfinite(value) else str(value)
    return value
