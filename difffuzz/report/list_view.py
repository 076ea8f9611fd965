"""The answer to `list`."""

from collections.abc import Iterator, Sequence

from difffuzz.model.finding import Heading
from difffuzz.model.verdict import SEVERITIES
from difffuzz.report.facts import state_of
from difffuzz.report.text import count, plain
from difffuzz.triage.priority import priority


def list_lines(headings: Sequence[Heading]) -> Iterator[str]:
    width = max((len(heading.id) for heading in headings), default=0)
    for each in sorted(_worst_first(headings), key=lambda x: bool(x.mismatch.caveat)):
        yield f"{state_of(each):<9} {each.id:<{width}}  {plain(each.summary)}" + (
            f"  ({caveat.link})" if (caveat := each.mismatch.caveat) else ""
        )
    yield f"{count(len(headings), 'entry', 'entries')}."


def list_document(headings: Sequence[Heading]) -> list[dict[str, object]]:
    return [
        {
            "id": each.id,
            "severity": each.mismatch.severity,
            **{name: getattr(each, name) for name in ("status", "summary", "same_as", "steps")},
            "oracle": each.mismatch.oracle,
            **{name: getattr(each.key, name) for name in ("op", "library", "api", "check")},
            **priority(each.mismatch)._asdict(),
        }
        for each in _worst_first(headings)
    ]


def _worst_first(headings: Sequence[Heading]) -> list[Heading]:
    return sorted(
        headings, key=lambda x: (x.status != "open", SEVERITIES.index(x.mismatch.severity))
    )
