"""A finding as a bug report, under the headings of the guilty project's own form."""

from dataclasses import dataclass

from difffuzz.model.finding import Finding
from difffuzz.report.facts import (
    answer_label,
    dtypes_text,
    environment_text,
    extent_facts,
    why_right,
    worth_knowing,
)
from difffuzz.report.snippet import python_snippet
from difffuzz.report.text import inline_code, markdown


@dataclass(frozen=True)
class Template:
    title_prefix: str
    description: str
    script: str | None  # None where the script belongs in the description
    versions: str
    versions_command: str


_TEMPLATES = {
    "torch": Template(
        "", "🐛 Describe the bug", None, "Versions", "python -m torch.utils.collect_env"
    ),
    "jax": Template(
        "",
        "Description",
        None,
        "System info (python version, jaxlib version, accelerator, etc.)",
        'python -c "import jax; jax.print_environment_info()"',
    ),
    "numpy": Template(
        "BUG: ",
        "Describe the issue:",
        "Reproduce the code example:",
        "Python and NumPy Versions:",
        'python -c "import numpy; numpy.show_runtime()"',
    ),
    "scipy": Template(
        "BUG: ",
        "Describe your issue.",
        "Reproducing Code Example",
        "SciPy/NumPy/Python version and system information",
        'python -c "import scipy; scipy.show_config()"',
    ),
}


def issue_text(finding: Finding) -> str:
    template = _TEMPLATES[finding.fault.key.library]
    script = f"```python\n{python_snippet(finding)}```"
    blocks = [
        f"# {template.title_prefix}{markdown(finding.summary)}",
        "<!-- These are facts for a person to check and put in their own words: the project "
        "restricts machine-written issues. Search its tracker first. -->",
        f"### {template.description}",
        *([] if template.script else [script]),
        *_description(finding),
        *([f"### {template.script}", script] if template.script else []),
        f"### {template.versions}",
        "\n".join(f"- {markdown(environment_text(each))}" for each in finding.seen),
        f"<!-- Add the output of: {template.versions_command} -->",
    ]
    return "\n\n".join(blocks) + "\n"


def _description(finding: Finding) -> list[str]:
    guilty, *others = finding.answers
    blocks = [
        f"**Actual:** {inline_code(guilty.text)}",
        f"**Expected:** {inline_code(finding.truth)}. {why_right(finding.fault)}",
    ]
    if others:
        lines = [
            f"- {inline_code(answer_label(each))} ({each.ruling}): {inline_code(each.text)}"
            for each in others
        ]
        blocks += ["On the same input:", "\n".join(lines)]
    facts = [
        *(f"Needs: {need}" for need in finding.needs),
        f"dtypes: {dtypes_text(finding)}",
        *([f"Modes: {', '.join(finding.modes)}"] if finding.modes else []),
        *(f"{name.capitalize()} in {fact}" for name, fact in extent_facts(finding)),
        *worth_knowing(finding),
    ]
    blocks.append("\n".join(f"- {markdown(fact)}" for fact in facts))
    if finding.upstream:
        blocks.append(f"Already reported: {inline_code(finding.upstream)}")
    return blocks
