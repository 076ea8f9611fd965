"""One finding on a terminal."""

from collections.abc import Iterator

from rich.text import Text

from difffuzz.model.finding import Finding
from difffuzz.registry import REGISTRY
from difffuzz.report.facts import answer_label, code_lines, of_fault, of_history, oracle_label
from difffuzz.report.text import plain

SEVERITY_STYLES = {
    "crash": "magenta",
    "wrong": "red",
    "range": "yellow",
    "precision": "cyan",
    "expected": "dim",
}
RULING_STYLES = {
    "right": "green",
    "wrong": "red",
    "differs": "yellow",
    "expected": "yellow",
    "undecided": "yellow",
    "refuses": "dim",
}
_LONGEST_LINE = 240  # of code or of an answer; the snippet has it whole


def finding_view(finding: Finding, label: str, *, in_full: bool = False) -> Text:
    severity = "expected" if finding.mismatch.caveat else finding.mismatch.severity
    heading = Text.assemble(
        (severity, f"bold {SEVERITY_STYLES[severity]}"), "  ", (finding.id, "bold"), f"  ({label})"
    )
    facts = of_fault(finding) + (of_history(finding) if in_full else [])
    lines = [
        heading,
        Text(f"  {plain(finding.summary)}"),
        Text(),
        *(Text(f"    {_clipped(line)}", "bright_blue") for line in code_lines(finding)),
        Text(),
        *_answers(finding),
        Text(),
        *(Text.assemble((f"  {name:<9}", "dim"), plain(fact)) for name, fact in facts),
    ]
    return Text("\n").join([*lines, Text()])


def _answers(finding: Finding) -> Iterator[Text]:
    rows = [(each.ruling, short_name(answer_label(each)), each.text) for each in finding.answers]
    label, source = map(plain, oracle_label(finding.mismatch))
    width = max(len(source), *(len(name) for _, name, _ in rows))
    for ruling, name, text in rows:
        style = RULING_STYLES[ruling]
        yield Text.assemble((f"  {ruling:<8} ", style), f"{name:<{width}}  {_clipped(plain(text))}")
    truth = f"{source:<{width}}  {_clipped(plain(finding.truth))}"
    yield Text.assemble((f"  {label:<9}", "bold"), truth)


def short_name(api: str) -> str:
    """The API as people write it, which is still enough to tell whose it is."""
    name = plain(api)
    for library in REGISTRY.libraries.values():
        for path, abbreviation in library.abbreviations.items():
            name = name.replace(path, abbreviation)
    return name


def _clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."
