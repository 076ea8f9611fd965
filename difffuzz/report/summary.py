"""What a run tried, and what came of it."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import get_args

from difffuzz.engine.plan import Plan
from difffuzz.engine.statistics import JUDGED, CallResult, Statistics
from difffuzz.investigate.events import Found
from difffuzz.model.source import Source
from difffuzz.report.finding_view import short_name
from difffuzz.report.text import count, plain

_MAX_APIS_LISTED = 24  # beyond that the table has a row for each op
_COLUMNS = get_args(CallResult)
_MAX_INCIDENTS = 5
_MAX_OPS_NAMED = 40
_ALWAYS_SHOWN = ("right", "faulty", "refused")


def summary_lines(
    plan: Plan, folder: Path, seconds: float, statistics: Statistics, found: Sequence[Found] | None
) -> Iterator[str]:
    if statistics.calls:
        yield from _table(statistics)
        yield ""
    yield (
        f"Tried {count(statistics.cases, 'case')} in {seconds:.0f} s: "
        f"{count(statistics.values, 'value')} compared, {statistics.refereed:,} refereed, "
        f"{statistics.undecided:,} undecided, {statistics.unspecified:,} with no right value."
    )
    yield from _counts("Values held to another oracle", statistics.estimated)
    if statistics.inconclusive:
        yield f"Values on which those oracles could not rule: {statistics.inconclusive:,}."
    reached = {op for op, *_ in statistics.calls}
    if unreached := [op for op in plan.ops if op not in reached and not plan.programs]:
        if len(unreached) > _MAX_OPS_NAMED:
            advice = " Another run on this corpus goes on from here." if plan.is_a_survey else ""
            yield f"Not tried: {count(len(unreached), 'op')}.{advice}"
        else:
            yield f"Not tried: {', '.join(unreached)}."
    yield from _counts("Values excused by a documented convention", statistics.excused)
    yield from _listed(
        "Calls that went wrong in a way that is to be expected, and is no fault",
        {f"{name} ({link})": calls for (name, link), calls in statistics.expected.most_common()},
    )
    if statistics.inherited:
        yield f"Derivatives that are off where a lower order is wrong: {statistics.inherited:,}."
    yield from _counts(
        "Failures that did not show again, and are not reported", statistics.unconfirmed
    )
    yield from _counts(
        "Failures seen too late to shrink (give it more --seconds)", statistics.unexamined
    )
    refusals = dict(statistics.refusals.most_common(_MAX_INCIDENTS))
    yield from _listed("The commonest refusals", refusals)
    yield from incident_lines(statistics.incidents)
    for backend, why in statistics.why_nothing_was_judged().items():
        yield plain(f"Nothing was judged on {backend}. The commonest reason: {why}")
    if statistics.shared:
        yield f"Failures that {plain(plan.baseline)} has too: {statistics.shared:,}."
    if found is not None:
        yield from _findings(plan, folder, statistics, found)


def nothing_was_judged(plan: Plan, statistics: Statistics) -> str:
    """Why, if that is so of the run or of one of its stand-ins. Then it is no pass."""
    if not statistics.judged_on:
        reasons = [f"on {name}, {why}" for name, why in statistics.why_nothing_was_judged().items()]
        lost = [incident for incident, _ in statistics.incidents.most_common(1)]
        return f"nothing was judged: {'; '.join(reasons or lost) or 'no library had a case to run'}"
    judged = {api.partition(" on ")[0] for _, api, _, how in statistics.calls if how in JUDGED}
    if unjudged := [each.name for each in plan.stand_ins if str(each.name) not in judged]:
        name, refusals = unjudged[0].function, statistics.refusals.most_common()
        why = next((f": {x}" for x, _ in refusals if x.startswith(f"{name} raises ")), "")
        return f"no call of {name} was judged{why}"
    return ""


def _findings(
    plan: Plan, folder: Path, statistics: Statistics, found: Sequence[Found]
) -> Iterator[str]:
    quiet = {
        "under --min-priority": [x for x in found if x.is_too_low],
        "that the baseline has too": [x for x in found if x.on_baseline == "fails"],
        "of causes that are marked": [x for x in found if x.decision and not x.is_left_out],
    }
    yield from (f"Not shown: {count(len(x), 'fault')} {why}." for why, x in quiet.items() if x)
    if not (shown := [each for each in found if not (each.is_left_out or each.decision)]):
        if not found:
            yield "No faults found." if statistics.judged_on else "Nothing was judged."
        return
    new, lost = sum(each.is_new for each in shown), sum(not each.path for each in shown)
    causes = len({each.cause for each in shown})
    of_causes = f" of {count(causes, 'cause')}" * (causes < len(shown))
    but = f"; {lost} could not be saved" if lost else ""
    yield f"Found {count(len(shown), 'fault')}{of_causes}, {new} of them new{but}:"
    for _, alike in groupby(shown, lambda each: each.cause):
        for place, each in enumerate(alike):
            finding, state = each.finding, "" if each.path else "  (not saved)"
            state += "  (unknown on the baseline)" * (each.on_baseline == "unknown")
            line = f"  {finding.mismatch.severity:<9} {finding.id}  {plain(finding.summary)}{state}"
            yield f"  {line}" if place else line
    if saved := [each for each in shown if each.path]:
        named = (x for x in plan.plugins if x.folder)
        option = corpus_flag(folder) + "".join(f" --plugin {_typed(x)}" for x in named)
        given = "".join(f" --impl {x.api}={_typed(x.source)}" for x in plan.stand_ins)
        yield ""
        yield f"Next: difffuzz snippet {saved[0].finding.id}{option}"
        yield f"      difffuzz {'triage' if new > 1 and not given else 'replay'}{option}{given}"


def _typed(source: Source) -> str:
    return shlex.quote(plain(source))


def incident_lines(incidents: Counter[str]) -> Iterator[str]:
    commonest = dict(incidents.most_common(_MAX_INCIDENTS))
    if others := incidents.total() - sum(commonest.values()):
        commonest["others"] = others
    return _listed("Trouble for which no library is blamed", commonest)


def corpus_flag(folder: Path) -> str:
    return "" if folder == Path("corpus") else f" --corpus {shlex.quote(plain(folder))}"


def _table(statistics: Statistics) -> list[str]:
    import pandas as pd  # here, as it takes most of a second to import

    rows = [
        (op, short_name(api), *rest, calls) for (op, api, *rest), calls in statistics.calls.items()
    ]
    frame = pd.DataFrame(rows, columns=["op", "api", "check", "how", "calls"])
    apis = len(frame.groupby(["op", "api"]))
    index = ["op", "api", "check"] if apis <= _MAX_APIS_LISTED else ["op", "check"]
    table = frame.pivot_table("calls", index, "how", "sum", fill_value=0, sort=False)
    columns = [name for name in _COLUMNS if name in _ALWAYS_SHOWN or name in table]
    table = table.reindex(columns=columns, fill_value=0).sort_index(
        ascending=[name != "check" for name in index]
    )
    text = table.rename_axis(index=[None] * len(index), columns="calls").to_string()
    return [line.rstrip() for line in text.splitlines()]


def _listed(heading: str, counts: dict[str, int]) -> Iterator[str]:
    if counts:
        yield f"{heading}:"
        yield from (f"  {number:>6,}  {plain(what)}" for what, number in counts.items())


def _counts(heading: str, counts: Counter[str]) -> Iterator[str]:
    if counts:
        listed = ", ".join(
            f"{short_name(name)} {number:,}" for name, number in counts.most_common()
        )
        yield f"{heading}: {listed}."
