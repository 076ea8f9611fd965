"""One HTML file that needs nothing else. The template escapes all that goes into it."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from difffuzz.diagnose.error_curves import Curves
from difffuzz.model.dtypes import DTYPES
from difffuzz.model.verdict import SEVERITIES
from difffuzz.registry import REGISTRY
from difffuzz.report import facts
from difffuzz.report.issue import issue_text
from difffuzz.report.overview import plot
from difffuzz.report.overview.contents import MEANINGS, Contents
from difffuzz.report.snippet import python_snippet
from difffuzz.report.text import count, is_link, plain
from difffuzz.triage.priority import LEVELS, priority

_HERE = Path(__file__).parent


def page(contents: Contents, curves: Mapping[str, Curves]) -> str:
    """`curves` are by id."""
    templates = Environment(
        loader=FileSystemLoader(_HERE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"plain": plain, "snippet": python_snippet, "count": count}
    templates.filters |= {"issue": issue_text, "priority": priority}
    templates.tests["link"] = is_link
    script, findings = (_HERE / "page.js").read_text(), contents.findings
    return templates.get_template("page.html").render(
        contents=contents,
        plots={id: plot.plot(each) for id, each in curves.items()},
        frame=plot,
        facts=facts,
        libraries=list(REGISTRY.libraries),
        severities=SEVERITIES,
        meanings=MEANINGS,
        filters={
            "priority": LEVELS,
            "severity": [*SEVERITIES, "expected"],
            "library": contents.libraries,
            "op": sorted({each.key.op for each in findings}),
            "dtype": [x for x in DTYPES if any(x in each.dtypes for each in findings)],
            "check": sorted({each.key.check for each in findings}),
            "release": sorted({x for each in findings for x in facts.releases_of(each)}),
            "newest": ["fails", "passes", "not tried"],
            "decision": ["none", "reported", "wontfix", "false"],
        },
        style=Markup((_HERE / "page.css").read_text()),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
