"""The answer to `explain`, on a terminal."""

from collections.abc import Iterator

from rich.text import Text

from difffuzz.campaign.explain import Explained, Explanation
from difffuzz.report.finding_view import RULING_STYLES
from difffuzz.report.text import plain


def explanation_view(explanation: Explanation) -> Text:
    case, elements = explanation.trial.case, explanation.elements
    inputs = ", ".join(elements[0].inputs)
    arguments = [
        inputs if explanation.trial.op.elementwise else f"[{inputs}]",
        *(f"{name}={value}" for name, value in case.options.items()),
    ]
    lines = []
    for place, element in enumerate(elements):
        index = f"[{place}]" if len(elements) > 1 else ""
        heading = Text(f"{case.op}({', '.join(arguments)}){index} in {case.dtype}", "bold")
        lines += [Text(), heading, *_element(element)]
    return Text("\n").join(lines[1:])


def _element(element: Explained) -> Iterator[Text]:
    condition = "none" if element.condition is None else f"{element.condition:.3g}"
    yield Text(f"  truth      {element.truth}")
    yield Text(f"  condition  {condition}")
    yield Text()
    rows = [("verdict", "api", "answer", "error, ULP", "")] + [
        (x.verdict, x.api, x.value, "" if x.ulps is None else f"{x.ulps:.3g}", plain(x.note))
        for x in element.answers
    ]
    widths = [max(len(row[column]) for row in rows) for column in range(4)]
    for verdict, *cells, note in rows:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths[1:], strict=True))
        style = RULING_STYLES.get(verdict, "dim")
        yield Text.assemble((f"  {verdict:<11}", style), "  ".join([*padded, note]).rstrip())
