"""The command that writes a corpus up."""

from pathlib import Path

import click

from difffuzz.cli.shared import Exit, saved_corpus_options
from difffuzz.model.errors import BadInput


@click.command()
@saved_corpus_options
@click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    default="reports",
    metavar="DIR",
    help="The folder to write to.  [default: ./reports]",
)
@click.option("--no-plots", is_flag=True, help="Leave out the plots, which run the libraries.")
def report(folder: Path, out: Path, no_plots: bool) -> Exit:
    """Write the findings up: a page for the browser, a summary in Markdown, and CSV."""
    from difffuzz.corpus.links import read_links
    from difffuzz.corpus.store import Corpus
    from difffuzz.corpus.tried import read_tried
    from difffuzz.diagnose.error_curves import curves_of
    from difffuzz.report.overview.contents import Contents
    from difffuzz.report.overview.page import page
    from difffuzz.report.overview.tables import spreadsheet, summary
    from difffuzz.report.terminal import in_progress, warn
    from difffuzz.report.text import plain

    problems: list[BadInput] = []
    findings, tried = Corpus(folder).load(problems.append), {}
    try:
        tried = read_tried(Corpus(folder))
    except BadInput as problem:
        problems.append(problem)
    links = read_links(Corpus(folder), problems.append)
    for each in problems:
        warn(each)

    contents = Contents(findings, tried, links)
    _write(out / "summary.md", summary(contents))
    # The mark tells a spreadsheet that it is UTF-8.
    _write(out / "findings.csv", "\ufeff" + spreadsheet(contents))
    curves = {} if no_plots else curves_of(in_progress(findings, "plotting"), warn)
    _write(out / "index.html", page(contents, curves))
    click.echo(f"Wrote {plain(out / 'index.html')}, with summary.md and findings.csv beside it.")
    return Exit.BAD_INPUT if problems else Exit.DONE


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    except FileExistsError:
        raise BadInput(f"the folder for the report, {path.parent}, is a file") from None
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
