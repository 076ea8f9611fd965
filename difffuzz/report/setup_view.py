"""The answers to `doctor` and `envs`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from difffuzz.backends.releases import Release, home
from difffuzz.diagnose.doctor import Diagnosis
from difffuzz.machine.memory import size_text
from difffuzz.report.facts import environment_text
from difffuzz.report.text import plain


def doctor_document(diagnosis: Diagnosis) -> dict[str, Any]:
    backends = [
        {**(asdict(environment) if environment else {}), "backend": name, "problem": problem}
        for name, environment, problem in diagnosis.backends
    ]
    return {**diagnosis._asdict(), "backends": backends}


def doctor_lines(diagnosis: Diagnosis) -> Iterator[str]:
    width = max(len(each.backend) for each in diagnosis.backends)
    for name, environment, problem in diagnosis.backends:
        facts = [*([environment_text(environment)] if environment else ()), problem]
        state = "problem" if problem else "ok"
        yield plain(f"{state:<8} {name:<{width}}  {'; '.join(filter(None, facts))}")
    yield ""
    yield f"Other releases can be installed with Python {', '.join(diagnosis.pythons)}."
    if diagnosis.settings:
        yield "Workers inherit these settings:"
        yield from (plain(f"  {name}={value}") for name, value in diagnosis.settings.items())
    yield from diagnosis.advice


def envs_document(releases: Sequence[Release]) -> list[dict[str, Any]]:
    return [
        {
            "name": str(release),
            "ready": release.is_ready,
            "python": release.python_version,
            "bytes": release.size,
            "path": str(release.folder),
        }
        for release in releases
    ]


def envs_lines(releases: Sequence[Release]) -> Iterator[str]:
    if not releases:
        yield "No other release is installed. A flag such as --backend torch==2.5.1 installs one."
        return
    rows = envs_document(releases)
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        state = f"Python {row['python']}" if row["ready"] else "unfinished"
        yield plain(f"{row['name']:<{width}}  {state:<11}  {size_text(row['bytes']):>7}")
    yield plain(f"{size_text(sum(row['bytes'] for row in rows))} in {home()}")
