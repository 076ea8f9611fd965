"""A finding as a bug report, under the headings of the guilty project's own form."""

from collections.abc import Iterator, Sequence

from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.library import PLAIN_FORM, IssueForm
from difffuzz.model.finding import Entry, Finding
from difffuzz.model.verdict import Caveat, Mismatch
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY
from difffuzz.report.facts import (
    answer_label,
    decision_text,
    dtypes_text,
    environment_text,
    extent_facts,
    newest_text,
    why_right,
    worth_knowing,
)
from difffuzz.report.snippet import python_snippet
from difffuzz.report.text import inline_code, markdown

MAX_OTHERS = 12


def issue_text(finding: Finding, cause: Sequence[Entry] = ()) -> str:
    """One text for all the entries of its cause."""
    key, form = finding.key, _form(finding)
    script = f"```python\n{python_snippet(finding)}```"
    error = finding.mismatch.got if key.check == "crash" else "None: the result is silently wrong."
    unfenced = "<!-- This field is shown as code, so paste what is between the fences. -->"
    blocks = [
        f"# {form.title_prefix}{markdown(finding.summary)}",
        "<!-- These are facts for a person to check and put in their own words: the project has a "
        "policy on text from generative AI. Search its tracker first. -->",
        *([f"<!-- {form.advice} -->"] if form.advice else []),
        *([_expected(finding.mismatch.caveat)] if finding.mismatch.caveat else []),
        f"### {form.description}",
        *([] if form.script else [script]),
        *_description(finding),
        *_of_its_cause(finding, cause),
        *([f"### {form.script}", unfenced, script] if form.script else []),
        *([f"### {form.errors}", inline_code(error)] if form.errors else []),
        f"### {form.versions}",
        "\n".join(f"- {markdown(environment_text(each))}" for each in finding.seen),
        *(f"Not with {markdown(environment_text(each))}." for each in finding.passes_in),
        markdown(newest_text(finding)),
        *([f"### {form.runtime}"] if form.runtime else []),
        f"<!-- Add the output of: {form.versions_command} -->",
        *([f"### {form.impact}", "<!-- Only you can say. -->"] if form.impact else []),
    ]
    return "\n\n".join(blocks) + "\n"


def _of_its_cause(finding: Finding, cause: Sequence[Entry]) -> Iterator[str]:
    if others := [*dict.fromkeys(x.summary for x in cause if x.summary != finding.summary)]:
        lines = [f"- {markdown(each)}" for each in others[:MAX_OTHERS]]
        more = [f"- and {len(others) - MAX_OTHERS} more"] * (len(others) > MAX_OTHERS)
        yield from ("These seem to have the same cause:", "\n".join(lines + more))
    if decision := next((x.decision for x in (finding, *cause) if x.decision), None):
        yield f"Marked as {inline_code(decision_text(decision))}"


def _form(finding: Finding) -> IssueForm:
    """A compiler may have one of its own."""
    if finding.key.library not in REGISTRY.libraries or not is_known(finding.key):
        return PLAIN_FORM
    dialect = dialect_of(finding.key.library, finding.key.variant)
    compiler = dialect.compiler if finding.case.program or dialect.uncompiled else None
    return (compiler and compiler.issue_form) or REGISTRY.libraries[finding.key.library].issue_form


def _expected(caveat: Caveat) -> str:
    return f"> **This is expected behaviour, so do not file it as a bug.** {caveat}"


def _why(mismatch: Mismatch) -> str:
    """An oracle's name is an entry's own text."""
    return markdown(why_right(mismatch)) if mismatch.oracle_name else why_right(mismatch)


def _description(finding: Finding) -> list[str]:
    guilty, *others = finding.answers
    blocks = [
        f"**Actual:** {inline_code(guilty.text)}",
        f"**Expected:** {inline_code(finding.truth)}. {_why(finding.mismatch)}",
    ]
    if others := [each for each in others if each.ruling != "refuses"]:
        lines = [
            f"- {inline_code(answer_label(each))} ({each.ruling}): {inline_code(each.text)}"
            for each in others
        ]
        blocks += ["On the same input:", "\n".join(lines)]
    facts = [
        *(f"Needs: {need}" for need in finding.needs),
        f"Seen in these dtypes: {dtypes_text(finding)}",
        *([f"Modes: {', '.join(finding.modes)}"] if finding.modes else []),
        *(f"{name.capitalize()} in {fact}" for name, fact in extent_facts(finding)),
        *worth_knowing(finding),
    ]
    blocks.append("\n".join(f"- {markdown(fact)}" for fact in facts))
    if finding.upstream:
        blocks.append(f"Already reported: {inline_code(finding.upstream)}")
    return blocks
