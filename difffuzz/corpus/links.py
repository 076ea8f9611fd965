"""What triage has found out about a corpus: which entries share a cause, and on what evidence.

It is kept beside the entries, so that triage rewrites none of them.
"""

import csv
import io
from collections.abc import Iterable
from typing import NamedTuple

from difffuzz.corpus.store import Corpus, OnDamaged, rewrite
from difffuzz.model.errors import BadInput

FILE = ".links.tsv"
MAX_FILE_BYTES = 2**25


class Link(NamedTuple):
    id: str
    other: str
    evidence: str


def read_links(corpus: Corpus, on_damaged: OnDamaged) -> list[Link]:
    path = corpus.folder / FILE
    if not path.is_file():
        return []
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")
        lines = io.StringIO(path.read_text("utf-8-sig"))
        rows = [row for row in csv.reader(lines, "excel-tab") if "".join(row).strip()]
        if rows[:1] != [list(Link._fields)] or any(len(row) != len(rows[0]) for row in rows):
            raise ValueError(f"its columns are not {', '.join(Link._fields)}")
        return [Link(*row) for row in rows[1:]]
    except (OSError, ValueError, csv.Error) as error:
        on_damaged(
            BadInput(f"cannot read {path}: {str(error)[:200]}. `difffuzz triage` remakes it")
        )
        return []


def write_links(corpus: Corpus, links: Iterable[Link]) -> None:
    text = io.StringIO()
    csv.writer(text, "excel-tab", lineterminator="\n").writerows([Link._fields, *sorted(links)])
    with corpus.locked():
        rewrite(corpus.folder / FILE, text.getvalue().encode())
