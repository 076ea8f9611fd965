"""The commands that read the corpus."""

from functools import partial
from pathlib import Path
from statistics import mode

import click

from difffuzz.cli.shared import (
    Exit,
    backend_option,
    impl_option,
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
    """List the causes, worst first, each with its entries."""
    from difffuzz.corpus.links import read_links
    from difffuzz.corpus.store import Corpus
    from difffuzz.report.list_view import list_document, list_lines
    from difffuzz.report.terminal import warn
    from difffuzz.triage.causes import causes

    corpus, problems = Corpus(folder), list[BadInput]()
    ranked = causes(corpus.headings(problems.append), read_links(corpus, problems.append))
    for problem in problems:
        warn(problem)
    if as_json:
        print_json(list_document(ranked))
    else:
        click.echo("\n".join(list_lines(ranked)))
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
    from difffuzz.ops.selection import is_known
    from difffuzz.report.issue import issue_text
    from difffuzz.report.snippet import pytest_snippet, python_snippet
    from difffuzz.report.terminal import warn
    from difffuzz.triage.causes import cause_of

    corpus = Corpus(folder)
    finding = corpus.find(id)
    if not is_known(finding.key):
        raise BadInput(f"to write a snippet for {finding.id}, give --plugin {finding.plugin}")
    if form == "issue":
        text = issue_text(finding, cause_of(finding.id, corpus, warn).entries)
    else:
        text = pytest_snippet(finding) if form == "pytest" else python_snippet(finding)
    click.echo(text.encode(), nl=False)


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@saved_corpus_options
@backend_option
@impl_option
@click.option("--strict", is_flag=True, help="Exit 1 on any fault, not only on a regression.")
@click.option("--update", is_flag=True, help="Record what is now fixed, or open again.")
@json_option
def replay(
    ids: tuple[str, ...],
    folder: Path,
    backends: tuple[str, ...],
    impls: tuple[str, ...],
    strict: bool,
    update: bool,
    as_json: bool,
) -> Exit:
    """Run saved findings again: all of them, or these."""
    from difffuzz.backends.dialects import plain_backends
    from difffuzz.backends.spec import chosen, newest_among
    from difffuzz.corpus.store import Corpus
    from difffuzz.ops.stand_ins import parse_stand_ins
    from difffuzz.replay.compare import upgrades
    from difffuzz.replay.entries import replay as replay_all
    from difffuzz.report.documents import replay_document
    from difffuzz.report.replay_view import replay_line, replay_summary, upgrade_lines
    from difffuzz.report.terminal import console, warn

    if update and folder == SHIPPED:
        raise BadInput(f"--update would change the shipped corpus; copy {folder} first")
    stand_ins = parse_stand_ins(impls)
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

    results, unsaved, newest = [], list[BadInput](), newest_among(backends)
    for result in replay_all(findings, specs, warn, stand_ins):
        results.append(result)
        out.print(replay_line(result))
        if update:
            try:
                corpus.save(result.finding, partial(result.recorded_in, newest=newest))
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
@click.option("--update", is_flag=True, help="Record in which of them it fails, and in which not.")
@json_option
def bisect(id: str, versions: str, folder: Path, update: bool, as_json: bool) -> None:
    """Name the releases between which a fault came or went. Each is installed if need be."""
    from difffuzz.backends.releases import LATEST, Release
    from difffuzz.corpus.store import Corpus
    from difffuzz.replay.compare import on_releases
    from difffuzz.replay.entries import what_it_lacks
    from difffuzz.report.documents import bisect_document
    from difffuzz.report.replay_view import bisect_conclusion, bisect_line
    from difffuzz.report.terminal import console, say

    if update and folder == SHIPPED:
        raise BadInput(f"--update would change the shipped corpus; copy {folder} first")
    finding, out = (corpus := Corpus(folder)).find(id), console(quiet=as_json)
    if lacking := what_it_lacks(finding, ()):
        raise BadInput(f"it needs {lacking}" + ", which `replay` takes" * ("--impl" in lacking))
    texts = [text.strip() for text in versions.split(",") if text.strip()]
    if not 0 < len(texts) <= MAX_VERSIONS:
        raise BadInput(f"--versions takes 1 to {MAX_VERSIONS} releases, such as 1.7.1,1.9.0")
    releases = dict(sorted((Release.of(finding.key.library, text), text) for text in texts))

    results = []
    for result in on_releases(finding, list(releases), say):
        results.append(result)
        out.print(bisect_line(result))
        if update:
            newest = [release for release, text in releases.items() if text.lower() == LATEST]
            corpus.save(finding, partial(result.recorded_in, newest=newest))
    if as_json:
        print_json(bisect_document(list(releases.values()), results))
    if all(result.state == "cannot-run" for result in results):
        raise CannotRun(f"no release could run the entry: {mode(x.note for x in results)}")
    out.print(bisect_conclusion(results))
