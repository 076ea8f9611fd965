"""The JSON that other programs rely on. Add keys; never rename or drop one."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from difffuzz.campaign.comparison import Upgrade, turns
from difffuzz.campaign.events import Found
from difffuzz.campaign.explain import Explanation
from difffuzz.campaign.replay import Replayed
from difffuzz.campaign.tally import Tally
from difffuzz.model import numerals
from difffuzz.model.dtypes import kind
from difffuzz.model.verdict import Fault

Document = dict[str, Any]


def run_document(
    seconds: float, searched: float, seed: int, tally: Tally, found: Iterable[Found]
) -> Document:
    return {
        "seconds": round(seconds, 2),
        "searched": round(searched, 2),
        "seed": seed,
        "cases": tally.cases,
        "values": tally.values,
        "refereed": tally.refereed,
        "undecided": tally.undecided,
        "unspecified": tally.unspecified,
        "inherited": tally.inherited,
        "refused": sum(calls for (*_, how), calls in tally.calls.items() if how == "refused"),
        "excused": dict(tally.excused),
        "findings": [finding_document(each) for each in found],
    }


def replay_document(results: Iterable[Replayed], upgrades: Iterable[Upgrade]) -> Document:
    entries = [
        {
            "id": each.finding.id,
            "state": each.state,
            "backend": each.backend.name,
            "note": each.note,
            "order": each.finding.case.order,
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
            for before, after in turns(results)
        ],
    }


def explain_document(explanation: Explanation) -> Document:
    case = explanation.trial.case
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
    fault, key, case = finding.fault, finding.fault.key, finding.case
    return {
        "id": finding.id,
        "op": key.op,
        "summary": finding.summary,
        "library": key.library,
        "backend": finding.backend,
        "backends": finding.backends,
        "api": key.api,
        "check": key.check,
        "order": case.order,
        "mode": case.mode or None,
        "modes": finding.modes,
        "wrt": case.wrt,
        "severity": fault.severity,
        "dtype": case.dtype,
        "sparse": bool(case.sparse_operands),
        "elements": case.elements,
        "got": _value(fault, fault.got),
        "want": _value(fault, fault.want),
        "new": found.is_new,
        "status": finding.status,
        "same_as": finding.same_as,
        "needs": finding.needs,
        "dtypes": finding.dtypes,
        "extents": [asdict(extent) for extent in finding.extents],
        "answers": [asdict(answer) for answer in finding.answers],
    }


def _value(fault: Fault, text: str) -> str | float:
    """A finite real number as a number; anything else as text."""
    if not fault.key.is_numeric or not fault.result_dtype:
        return text
    if kind(fault.result_dtype) == "complex":
        return text
    value: float = numerals.read(text, fault.result_dtype).item()
    if isinstance(value, float):
        return float(text) if math.isfinite(value) else str(value)
    return value
