"""Which calls the runs on a corpus have made, so that a report can tell clean from not tried."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from difffuzz.corpus.store import Corpus, rewrite
from difffuzz.model.errors import BadInput

FILE = ".tried.tsv"
RESULTS = ("right", "faulty", "refused", "unjudged")
MAX_FILE_BYTES = 2**25


class TriedKey(NamedTuple):
    op: str
    library: str
    release: str
    check: str  # "value" or "gradient"


Tried = dict[TriedKey, Counter[str]]  # calls, by result
_HEADER = [*TriedKey._fields, *RESULTS]


def read_tried(corpus: Corpus) -> Tried:
    path = corpus.folder / FILE
    if not path.is_file():
        return {}
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")
        rows = csv.reader(io.StringIO(path.read_text("utf-8-sig")), "excel-tab")
        # Format 1 had no column for calls that could not be judged.
        if (header := next(rows, None)) not in (_HEADER, _HEADER[:-1]):
            raise ValueError(f"its columns are not {', '.join(_HEADER)}")
        results = RESULTS if header == _HEADER else RESULTS[:-1]
        return dict(_parsed(row, results, rows.line_num) for row in rows if "".join(row).strip())
    except (OSError, ValueError, csv.Error) as error:
        raise BadInput(f"cannot read {path}: {str(error)[:200]}") from None


def add_tried(corpus: Corpus, more: Tried) -> None:
    """A file that cannot be read is left alone."""
    with corpus.locked():
        tried = read_tried(corpus)
        for key, calls in more.items():
            tried.setdefault(key, Counter()).update(calls)
        text = io.StringIO()
        rows = [[*key, *(tried[key][x] for x in RESULTS)] for key in sorted(tried)]
        csv.writer(text, "excel-tab", lineterminator="\n").writerows([_HEADER, *rows])
        rewrite(corpus.folder / FILE, text.getvalue().encode())


def _parsed(row: list[str], results: Sequence[str], line: int) -> tuple[TriedKey, Counter[str]]:
    match row:
        case [op, library, release, "value" | "gradient" as check, *counts]:
            if len(counts) == len(results) and all(map(str.isdecimal, counts)):
                calls = Counter(dict(zip(results, map(int, counts), strict=True)))
                return TriedKey(op, library, release, check), calls
    raise ValueError(f"line {line} is not an op, a library, a release, a check and its counts")
