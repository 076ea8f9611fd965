"""An audit for people."""

import linecache
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.text import Text

from difffuzz.model.verdict import Mismatch
from difffuzz.report.finding_view import finding_view
from difffuzz.report.text import count, plain
from difffuzz.usercode.audit.analyse.result import Audit, Nonfinite
from difffuzz.usercode.audit.records import Observation, Place
from difffuzz.usercode.frames import place_text

MAX_PLACES = 3
MAX_APIS = 12  # named for one reason


def audit_view(audit: Audit, *, is_saved: bool) -> Text:
    parts = [
        *(text for each in audit.nonfinite for text in _nonfinite_view(each)),
        *_findings(audit, is_saved),
        *(text for each in audit.observed_faults for text in _observation_view(each)),
    ]
    return Text("\n").join([*parts, *map(Text, _summary(audit))])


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
        *[f"at {origin.place.inside}"] * bool(origin.place.inner_file),
        *[f"after {count(passes, 'backward pass', 'backward passes')}"] * bool(passes),
    ]
    source = linecache.getline(*origin.place[:2]).strip()
    lines = [source, ", ".join(where), f"Why: {explanation.why}.", *explanation.inputs]
    yield from (Text(plain(f"  {line}")) for line in lines if line)
    yield _code(explanation.snippet)


def _observation_view(group: Sequence[Observation]) -> Iterator[Text]:
    for each in group[:MAX_PLACES]:
        subject = f"the gradient of {each.api}" if each.check == "gradient" else each.api
        inside = f", at {each.place.inside}" if each.place.inner_file else ""
        yield _heading(
            each.place, f"{subject} gives {_short(each.got)} and not {_short(each.want)}{inside}"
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
            what = f": {subject} gives {call.got} where {_right(finding.mismatch, call.want)}"
            yield Text.assemble((plain(call.place), "bold"), plain(what))
        if len(calls) > MAX_PLACES:
            yield Text(f"and {count(len(calls) - MAX_PLACES, 'more line')}")
        label = "new" if found.is_new else "known"
        is_kept = is_saved and found.path
        yield finding_view(finding, f"{label}, in {plain(found.path)}" if is_kept else "not saved")


def _right(mismatch: Mismatch, want: str) -> str:
    """Only an exact value is known to be right, so any other is given with its source."""
    return f"{mismatch.oracle_name} gives {want}" if mismatch.oracle_name else f"{want} is right"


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
    faults = len(audit.found) + len(audit.observed_faults)
    judged, seen = sum(audit.pairs.values()), len(audit.pairs)
    rank = f"Rank {plain(os.environ['RANK'])}: " if "RANK" in os.environ else ""
    yield (
        f"{rank}Saw {count(audit.calls, 'call')}, and judged a sample of {audit.judged:,} and "
        f"{count(audit.gradients, 'gradient')}. That covers {judged:,} of "
        f"{count(seen, 'pair')} of a line and a function ({100 * judged // max(seen, 1)}%)."
    )
    found = f"Found {count(faults, 'fault') if faults else 'no wrong result'} among those"
    if audit.nonfinite:
        first = place_text(*audit.nonfinite[0].origin.place[:2])
        yield plain(f"{found}. A NaN or inf that matters began at {first}.")
    else:
        yield f"{found}, and no NaN or inf that matters."
