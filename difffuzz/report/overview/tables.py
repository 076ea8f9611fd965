"""The report as Markdown, and as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from difffuzz.model.finding import Finding
from difffuzz.model.verdict import SEVERITIES
from difffuzz.registry import REGISTRY
from difffuzz.report.facts import decision_text, state_of
from difffuzz.report.overview.contents import MEANINGS, Contents
from difffuzz.report.text import count, inline_code, is_link, markdown, spreadsheet_text
from difffuzz.triage.causes import Cause
from difffuzz.triage.priority import priority

MAX_SUMMARISED = 100  # findings; the page and the CSV have them all


def summary(contents: Contents) -> str:
    causes, by_kind = contents.causes, contents.open_causes
    entries = count(len(contents.findings), "entry", "entries")
    tried = f" Tried on {markdown(', '.join(contents.releases))}." if contents.releases else ""
    expected = sum(bool(each.mismatch.caveat) for each in contents.findings)
    no_faults = f" Expected behaviour, and so no fault: {count(expected, 'entry', 'entries')}."
    no_faults *= bool(expected)
    states = Counter(
        (x, cell.state) for cells in contents.support.values() for x, cell in cells.items()
    )
    worst = [
        (
            place,
            priority(first := cause.leader).priority,
            state_of(first),
            markdown(first.summary),
            inline_code(first.id) + (f" and {len(cause.others)} more" if cause.others else ""),
            _upstream(cause),
        )
        for place, cause in enumerate(causes[:MAX_SUMMARISED], 1)
    ]
    blocks = [
        "# difffuzz report",
        f"{entries}, of {count(len(causes), 'cause')}.{tried}{no_faults}",
        "## Open causes",
        _table(
            ["", *contents.libraries],
            [[x, *(by_kind[y, x] for y in contents.libraries)] for x in SEVERITIES],
        ),
        "## Ops, by their worst finding",
        _table(
            ["", *REGISTRY.libraries, "meaning"],
            [
                [x, *(states[y, x] for y in REGISTRY.libraries), meaning]
                for x, meaning in MEANINGS.items()
            ],
        ),
        f"## The first {len(worst)}" if len(worst) < len(causes) else "## Causes",
        "`difffuzz snippet ID` prints a script for any. One with no link may be known already.",
        _table(["", "priority", "severity", "what happens", "id", "upstream"], worst),
    ]
    return "\n\n".join(blocks) + "\n"


def spreadsheet(contents: Contents) -> str:
    """A row for each entry. Those with one cause share a rank."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows([place, *map(spreadsheet_text, row)] for place, row in _rows(contents))
    return text.getvalue()


_COLUMNS = (
    *("rank", "id", "severity", "status", "library", "op", "api", "check", "order", "dtypes"),
    *("got", "want", "summary", "same_as", "upstream", "oracle", "priority", "why"),
    *("cause", "decision"),
)


def _rows(contents: Contents) -> Iterator[tuple[int, Sequence[object]]]:
    for place, cause in enumerate(contents.causes, 1):
        decision = cause.decision.kind if cause.decision else ""
        for x in cause.entries:
            key, mismatch = x.key, x.mismatch
            about = (key.library, key.op, key.api, key.check, key.order, " ".join(x.dtypes))
            seen = (mismatch.got, mismatch.want, x.summary, x.same_as or "", x.upstream or "")
            weight = mismatch.oracle, *priority(x), cause.leader.id, decision
            yield place, (x.id, mismatch.severity, x.status, *about, *seen, *weight)


def _upstream(cause: Cause[Finding]) -> str:
    if (decision := cause.decision) and not (decision.kind == "reported" and decision.url):
        return markdown(decision_text(decision))
    links = (x.mismatch.caveat.link if x.mismatch.caveat else x.upstream for x in cause.entries)
    text = decision.url if decision else next(filter(None, links), "")
    return f"<{text}>" if is_link(text) else markdown(text)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
