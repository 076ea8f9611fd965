"""A finding as a script, or a test, that fails while the fault is there.

All of its text comes from the catalogue and from numbers. No string of an entry is copied in,
but for the place of a user's function, which is quoted.
"""

from textwrap import indent

from difffuzz.backends.backend import HANG_SECONDS
from difffuzz.backends.caller import LOADING_SECONDS
from difffuzz.backends.dialect import Dialect
from difffuzz.backends.dialects import dialect_of
from difffuzz.backends.prelude import prelude_of
from difffuzz.backends.script import render
from difffuzz.generate.values import VAST
from difffuzz.model.finding import Finding
from difffuzz.ops.selection import is_known
from difffuzz.registry import REGISTRY
from difffuzz.report.assertions import checked_call
from difffuzz.report.program_snippet import program_script


def python_snippet(finding: Finding) -> str:
    head, body = _script(finding)
    return "\n".join([*head, "", *body, ""])


def pytest_snippet(finding: Finding) -> str:
    head, body = _script(finding)
    name = finding.id.replace("-", "_")
    return "\n".join([*head, "", "", f"def test_{name}():", indent("\n".join(body), "    "), ""])


def _script(finding: Finding) -> tuple[list[str], list[str]]:
    """Its imports, and the rest."""
    key = finding.mismatch.key
    if not is_known(key):
        return [], [
            f"raise SystemExit({f'difffuzz needs --plugin {finding.plugin} to write it'!a})"
        ]
    dialect, first = dialect_of(key.host, key.variant), list[str]()
    if finding.case.program:
        body = program_script(finding, finding.case.program)
    else:
        api = REGISTRY.ops[key.op].api(key.api)
        body = checked_call(finding, dialect, render(dialect, api, finding.case, spelled_out=True))
        first += prelude.lines if (prelude := prelude_of(dialect, api, finding.source)) else []
    if finding.is_intermittent:
        loop = f"for _ in range({finding.repeats_needed}):  # it may not fail every time"
        body = [loop, *(indent(line, "    ") for line in body)]
    head = [*dialect.preamble(first + body), *(() if dialect.gpu else dialect.on_the_cpu), *first]
    if caveat := finding.mismatch.caveat:
        body = [f"# This is expected behaviour: {caveat.name}. See {caveat.link}", *body]
    if key.is_numeric and finding.case.elements > VAST:  # threads would share a long sum out
        head += dialect.one_thread
    if key.is_hang:
        # The alarm ends the child. JAX may return before it has computed anything; printing waits.
        seconds = f"{HANG_SECONDS + _start_seconds(dialect):.0f}"
        alarm = f"import signal; signal.alarm({seconds})"
        lines = [
            *head,
            alarm,
            *filter(None, body),
            *([] if finding.case.program else ["print(result)"]),
        ]
        return _in_a_child(lines, f'"no answer in {seconds} s"')
    if key.symptom == "died":
        return _in_a_child([*head, *filter(None, body)], 'f"the process died with status {status}"')
    return head, body


def _start_seconds(dialect: Dialect) -> float:
    """What a variant may take before the call begins."""
    if dialect.variant and dialect.compiles:
        return dialect.compiles.max_seconds
    return LOADING_SECONDS if dialect.gpu else 0


def _in_a_child(lines: list[str], complaint: str) -> tuple[list[str], list[str]]:
    """A script cannot assert its own death. A Python exception, status 1, is a clean refusal."""
    escaped = (line.replace("\\", "\\\\").replace('"""', r"\"\"\"") for line in lines)
    source = ['code = """', *escaped, '"""']
    run = 'status = subprocess.run([sys.executable, "-c", textwrap.dedent(code)]).returncode'
    check = f"assert status in (0, 1), {complaint}"
    return ["import subprocess, sys, textwrap"], [*source, run, check]
