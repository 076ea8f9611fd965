"""The answer to `explain`, on a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from difffuzz.diagnose.explain import Differentiated, Explained, Explanation, Ruled
from difffuzz.investigate.title import derivative_name
from difffuzz.report.finding_view import RULING_STYLES
from difffuzz.report.text import plain


def explanation_view(explanation: Explanation) -> Text:
    case, elements = explanation.judge.case, explanation.elements
    inputs = ", ".join(explanation.inputs)
    is_elementwise = bool(explanation.judge.op.elementwise)
    arguments = [
        inputs if is_elementwise else f"[{inputs}]",
        *(f"{name}={value}" for name, value in case.options.items()),
    ]
    call = f"{case.op}({', '.join(arguments)})"
    lines = []
    for place, element in enumerate(elements):
        index = f"[{place}]" if len(elements) > 1 else ""
        lines += [Text(), Text(f"{call}{index} in {case.dtype}", "bold"), *_element(element)]
    along = "" if is_elementwise else ", along 1, 2, 3 and so on"
    groups = groupby(explanation.derivatives, lambda x: (derivative_name(x.case), x.truth))
    for (name, truth), modes in groups:
        heading = Text(f"{name} of {call} in {case.dtype}{along}", "bold")
        lines += [Text(), heading, Text(f"  truth      {truth}"), Text(), *_by_mode(list(modes))]
    return Text("\n").join(lines[1:])


def _element(element: Explained) -> Iterator[Text]:
    condition = "none" if element.condition is None else f"{element.condition:.3g}"
    yield Text(f"  truth      {element.truth}")
    yield Text(f"  condition  {condition}")
    yield Text()
    yield from _table(["api"], [(answer, [answer.label]) for answer in element.answers])


def _by_mode(modes: Sequence[Differentiated]) -> Iterator[Text]:
    """One row for all the modes in which an API gives the same answer."""
    alike: dict[Ruled, list[str]] = {}
    apis = [answer.label for answer in modes[0].answers]
    answers = ((answer, each.case.mode) for each in modes for answer in each.answers)
    for answer, mode in sorted(answers, key=lambda pair: apis.index(pair[0].label)):
        alike.setdefault(answer, []).append(mode)
    rows = [
        (
            answer,
            [answer.label, "all" if len(names) == 2 ** modes[0].case.order else ", ".join(names)],
        )
        for answer, names in alike.items()
    ]
    yield from _table(["api", "modes"], rows)


def _table(headings: list[str], labelled: Sequence[tuple[Ruled, list[str]]]) -> Iterator[Text]:
    rows = [("verdict", *headings, "answer", "error, ULP", "")] + [
        (
            x.verdict,
            *map(plain, labels),
            x.value,
            "" if x.ulps is None else f"{x.ulps:.3g}",
            plain(x.note),
        )
        for x, labels in labelled
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for verdict, *cells, note in rows:
        padded = (cell.ljust(width) for cell, width in zip(cells, widths[1:-1], strict=True))
        style = RULING_STYLES.get(verdict, "dim")
        yield Text.assemble((f"  {verdict:<11}", style), "  ".join([*padded, note]).rstrip())
