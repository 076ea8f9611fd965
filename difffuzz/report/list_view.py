"""The answer to `list`."""

from collections.abc import Iterator, Sequence

from difffuzz.model.finding import Heading
from difffuzz.model.verdict import SEVERITIES
from difffuzz.report.text import count, plain


def list_lines(headings: Sequence[Heading]) -> Iterator[str]:
    width = max((len(heading.id) for heading in headings), default=0)
    for each in _worst_first(headings):
        state = each.severity if each.status == "open" else each.status
        yield f"{state:<9} {each.id:<{width}}  {plain(each.summary)}"
    yield f"{count(len(headings), 'entry', 'entries')}."


def list_document(headings: Sequence[Heading]) -> list[dict[str, object]]:
    return [
        {
            **{name: value for name, value in each._asdict().items() if name not in ("key", "got")},
            **{name: getattr(each.key, name) for name in ("op", "library", "api", "check")},
        }
        for each in _worst_first(headings)
    ]


def _worst_first(headings: Sequence[Heading]) -> list[Heading]:
    return sorted(headings, key=lambda x: (x.status != "open", SEVERITIES.index(x.severity)))
