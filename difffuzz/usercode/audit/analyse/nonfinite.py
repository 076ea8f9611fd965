"""The places where a NaN or inf that matters began."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from difffuzz.usercode.audit.analyse.clean.explanation import Explanation, explained
from difffuzz.usercode.audit.analyse.clean.process import in_a_clean_process
from difffuzz.usercode.audit.analyse.clean.reasons import reason_without_evidence
from difffuzz.usercode.audit.analyse.result import Nonfinite
from difffuzz.usercode.audit.records import RecordedOrigin

MAX_EXPLAINED = 10


def nonfinite_places(recorded: Sequence[RecordedOrigin]) -> list[Nonfinite]:
    """The earliest first, and one for each line."""
    by_line: dict[tuple[str, int], RecordedOrigin] = {}
    for origin in sorted(_that_matter(recorded), key=lambda each: each.time):
        by_line.setdefault(origin.place[:2], origin)
    origins = list(by_line.values())
    explanations = in_a_clean_process([partial(explained, x) for x in origins[:MAX_EXPLAINED]])
    explanations += [None] * (len(origins) - len(explanations))
    return [
        Nonfinite(origin, found or Explanation(origin.api, str(reason_without_evidence(origin))))
        for origin, found in zip(origins, explanations, strict=True)
    ]


def _that_matter(recorded: Sequence[RecordedOrigin]) -> list[RecordedOrigin]:
    """One of a child process matters if the like then came to the program with its data."""
    found = [each for each in recorded if each.sink]
    for arrival in [x for x in found if x.kind in ("given", "met an infinity")]:
        is_nan = arrival.kind == "given"
        earlier = [
            x for x in recorded if not x.sink and x.is_nan == is_nan and x.time < arrival.time
        ]
        found += [replace(x, sink=arrival.sink) for x in earlier]
    return found
