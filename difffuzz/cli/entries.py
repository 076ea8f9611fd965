"""The commands that read the corpus."""

from pathlib import Path
from statistics import mode

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    install_releases,
    json_option,
    print_json,
    saved_corpus_options,
)
from difffuzz.corpus import SHIPPED
from difffuzz.model.errors import BadInput, CannotRun
from difffuzz.report.text import count

MAX_VERSIONS = 64


@click.command("list")
@saved_corpus_options
@json_option
def list_entries(folder: Path, as_json: bool) -> Exit:
    """List the findings, worst first."""
    from difffuzz.corpus.store import Corpus
    from difffuzz.report.list_view import list_document, list_lines
    from difffuzz.report.terminal import warn

    problems: list[BadInput] = []
    headings = Corpus(folder).headings(problems.append)
    for problem in problems:
        warn(problem)
    if as_json:
        print_json(list_document(headings))
    else:
        click.echo("\n".join(list_lines(headings)))
    return Exit.BAD_INPUT if problems else Exit.DONE


@click.command()
@click.argument("id")
@saved_corpus_options
def show(id: str, folder: Path) -> None:
    """Show a finding. The start or end of its ID is enough."""
    from difffuzz.corpus.store import Corpus
    from difffuzz.report.finding_view import finding_view
    from difffuzz.report.terminal import console

    finding = Corpus(folder).find(id)
    console().print(finding_view(finding, finding.status, in_full=True), end="")


@click.command()
@click.argument("id")
@click.option(
    "--format",
    "form",
    type=click.Choice(["python", "pytest", "issue"]),
    default="python",
    show_default=True,
    help="A script, a test, or a bug report in Markdown.",
)
@saved_corpus_options
def snippet(id: str, form: str, folder: Path) -> None:
    """Print a reproducer that needs only the guilty library."""
    from difffuzz.corpus.store import Corpus
    from difffuzz.report.issue import issue_text
    from difffuzz.report.snippet import pytest_snippet, python_snippet

    write = {"python": python_snippet, "pytest": pytest_snippet, "issue": issue_text}[form]
    click.echo(write(Corpus(folder).find(id)).encode(), nl=False)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@saved_corpus_options
@backend_option
@click.option("--strict", is_flag=True, help="Exit 1 on any fault, not only on a regression.")
@click.option("--update", is_flag=True, help="Record what is now fixed, or open again.")
@json_option
def replay(
    ids: tuple[str, ...],
    folder: Path,
    backends: tuple[str, ...],
    strict: bool,
    update: bool,
    as_json: bool,
) -> Exit:
    """Run saved findings again: all of them, or these."""
    from difffuzz.backends.dialects import plain_backends
    from difffuzz.backends.spec import chosen
    from difffuzz.corpus.store import Corpus
    from difffuzz.replay.compare import upgrades
    from difffuzz.replay.entries import replay as replay_all
    from difffuzz.report.documents import replay_document
    from difffuzz.report.replay_view import replay_line, replay_summary, upgrade_lines
    from difffuzz.report.terminal import console, warn

    if update and folder == SHIPPED:
        raise BadInput(f"--update would change the shipped corpus; copy {folder} first")
    specs, corpus, out = (
        chosen(backends or plain_backends()),
        Corpus(folder),
        console(quiet=as_json),
    )
    problems: list[BadInput] = []
    findings = corpus.find_all(ids, problems.append) if ids else corpus.load(problems.append)
    if len(problems) == 1 and not findings:
        raise problems[0]
    for problem in problems:
        warn(problem)
    if update:
        corpus.create()
    install_releases(backends)

    results, unsaved = [], list[BadInput]()
    for result in replay_all(findings, specs, warn):
        results.append(result)
        out.print(replay_line(result))
        if update:
            try:
                corpus.save(result.finding, result.recorded_in)
            except BadInput as problem:
                unsaved.append(problem)
    if as_json:
        print_json(replay_document(results, upgrades(results, specs)))
    elif results:
        out.print(
            replay_summary(results, updated=update, unsaved=len(unsaved)),
            *upgrade_lines(upgrades(results, specs)),
            sep="\n",
        )

    if unsaved:
        raise CannotRun(f"{count(len(unsaved), 'change')} could not be saved: {unsaved[0]}")
    if any(result.is_regression or (strict and result.is_blameworthy) for result in results):
        return Exit.FAULTS
    if problems:
        return Exit.BAD_INPUT
    if all(result.state == "cannot-run" for result in results):
        if not results:
            raise CannotRun(f"{folder} has no entries")
        raise CannotRun(f"no entry could be run: {mode(result.note for result in results)}")
    return Exit.DONE


@click.command()
@click.argument("id")
@click.option(
    "--versions", required=True, metavar="V1,V2,...", help="Releases of the guilty library."
)
@saved_corpus_options
@json_option
def bisect(id: str, versions: str, folder: Path, as_json: bool) -> None:
    """Name the releases between which a fault came or went. Each is installed if need be."""
    from difffuzz.backends.releases import Release
    from difffuzz.corpus.store import Corpus
    from difffuzz.replay.compare import on_releases
    from difffuzz.report.documents import bisect_document
    from difffuzz.report.replay_view import bisect_conclusion, bisect_line
    from difffuzz.report.terminal import console, say

    finding, out = Corpus(folder).find(id), console(quiet=as_json)
    texts = [text.strip() for text in versions.split(",") if text.strip()]
    if not 0 < len(texts) <= MAX_VERSIONS:
        raise BadInput(f"--versions takes 1 to {MAX_VERSIONS} releases, such as 1.7.1,1.9.0")
    releases = dict(sorted((Release.of(finding.key.library, text), text) for text in texts))

    results = []
    for result in on_releases(finding, list(releases), say):
        results.append(result)
        out.print(bisect_line(result))
    if as_json:
        print_json(bisect_document(list(releases.values()), results))
    if all(result.state == "cannot-run" for result in results):
        raise CannotRun(f"no release could run the entry: {mode(x.note for x in results)}")
    out.print(bisect_conclusion(results))
