"""Which calls the runs on a corpus have made, so that a report can tell clean from not tried."""

import csv
import io
from collections import Counter
from typing import NamedTuple

from difffuzz.corpus.store import Corpus, rewrite
from difffuzz.model.errors import BadInput

FILE = ".tried.tsv"
RESULTS = ("right", "faulty", "refused")
MOST_BYTES = 2**25


class Subject(NamedTuple):
    op: str
    library: str
    release: str
    check: str  # "value" or "gradient"


Tried = dict[Subject, Counter[str]]  # calls, by result
_HEADER = [*Subject._fields, *RESULTS]


def read_tried(corpus: Corpus) -> Tried:
    path = corpus.folder / FILE
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES:,} bytes")
        rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")), "excel-tab")
        if next(rows, None) != _HEADER:
            raise ValueError(f"its columns are not {', '.join(_HEADER)}")
        return dict(_parsed(row, rows.line_num) for row in rows if "".join(row).strip())
    except (OSError, ValueError, csv.Error) as error:
        raise BadInput(f"cannot read {path}: {str(error)[:200]}") from None


def add_tried(corpus: Corpus, more: Tried) -> None:
    """A file that cannot be read is left alone."""
    with corpus.locked():
        tried = read_tried(corpus)
        for subject, calls in more.items():
            tried.setdefault(subject, Counter()).update(calls)
        text = io.StringIO()
        rows = [[*subject, *(tried[subject][x] for x in RESULTS)] for subject in sorted(tried)]
        csv.writer(text, "excel-tab", lineterminator="\n").writerows([_HEADER, *rows])
        rewrite(corpus.folder / FILE, text.getvalue().encode())


def _parsed(row: list[str], line: int) -> tuple[Subject, Counter[str]]:
    match row:
        case [op, library, release, "value" | "gradient" as check, *counts]:
            if len(counts) == len(RESULTS) and all(map(str.isdecimal, counts)):
                calls = Counter(dict(zip(RESULTS, map(int, counts), strict=True)))
                return Subject(op, library, release, check), calls
    raise ValueError(f"line {line} is not an op, a library, a release, a check and three counts")
