"""The commands that say which entries share a cause, and what is to become of one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from difffuzz.cli.shared import Exit, corpus_option, json_option, plugin_option, print_json
from difffuzz.model.errors import BadInput
from difffuzz.report.text import count, is_link, plain

MAX_NOTE_LENGTH = 2000


@click.command()
@corpus_option
@plugin_option
@json_option
def triage(folder: Path, as_json: bool) -> Exit:
    """Group the entries by cause, by making each one's call on others' inputs."""
    from difffuzz.backends.pool import Pool
    from difffuzz.corpus.links import write_links
    from difffuzz.corpus.store import Corpus
    from difffuzz.report.list_view import list_lines, triage_document
    from difffuzz.report.terminal import in_progress, warn
    from difffuzz.triage.causes import causes, grouped
    from difffuzz.triage.linker import Linker
    from difffuzz.triage.priority import rank
    from difffuzz.triage.probe import Prober

    corpus, problems = Corpus(folder), list[BadInput]()
    entries = sorted(corpus.load(problems.append), key=rank)
    for problem in problems:
        warn(problem)
    corpus.create()
    with Pool([]) as pool:
        prober = Prober(pool, lambda problem: warn(f"{problem}; its entries get no experiments"))
        linker = Linker(prober, grouped(entries, []))
        links = [x for entry in in_progress(entries, "comparing") for x in linker.link(entry)]
    write_links(corpus, links)
    ranked = causes(entries, links)
    if as_json:
        print_json(triage_document(ranked, links))
    else:
        click.echo("\n".join(list_lines(ranked)))
    return Exit.BAD_INPUT if problems else Exit.DONE


@click.command()
@click.argument("id")
@click.argument(
    "kind",
    type=click.Choice(["reported", "wontfix", "false", "none"], case_sensitive=False),
    metavar="reported|wontfix|false|none",
)
@click.option("--url", default="", metavar="URL", help="Where it was reported or discussed.")
@click.option("--note", default="", metavar="TEXT", help="Why, in a few words.")
@corpus_option
@plugin_option
def mark(id: str, kind: Any, url: str, note: str, folder: Path) -> None:
    """Record a decision on an entry's cause. Later runs keep quiet about it."""
    from difffuzz.corpus.store import Corpus
    from difffuzz.model.finding import Decision
    from difffuzz.report.terminal import warn
    from difffuzz.triage.causes import cause_of

    url, note = url.strip(), note.strip()
    if kind == "none" and (url or note):
        raise BadInput("`none` takes a mark away, so it takes no --url or --note")
    if url and not is_link(url):
        raise BadInput(f"--url takes a web address, and not {url[:60]!r}")
    if len(url) + len(note) > MAX_NOTE_LENGTH:
        raise BadInput(f"--url and --note have at most {MAX_NOTE_LENGTH:,} characters between them")

    corpus = Corpus(folder)
    finding, decision = corpus.find(id), None if kind == "none" else Decision(kind, url, note)
    cause = cause_of(finding.id, corpus, warn)
    corpus.save(finding, lambda entry: replace(entry, decision=decision))
    for other in (x for x in cause.entries if x.decision and x.id != finding.id):
        corpus.save(corpus.find(other.id), lambda entry: replace(entry, decision=None))
    state = f"is marked {kind}" if decision else "has no mark"
    if cause.others:
        entries = count(len(cause.entries), "entry", "entries")
        state += f", and so {'is' if decision else 'has'} its cause of {entries}"
    click.echo(f"{plain(finding.id)} {state}.")
