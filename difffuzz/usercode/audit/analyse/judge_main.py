"""Judges the calls of a `with` block: `python -m ... FOLDER SECONDS [CORPUS]`."""

import json
import sys
from pathlib import Path

from difffuzz.corpus.store import Corpus
from difffuzz.usercode.audit.analyse.judging import judge_recording
from difffuzz.usercode.audit.document import audit_document
from difffuzz.usercode.audit.report import audit_view


def main(folder: str, seconds: str, corpus: str = "") -> None:
    audit = judge_recording(
        Path(folder), Corpus(Path(corpus or f"{folder}/corpus")), float(seconds)
    )
    report = audit_view(audit, is_saved=bool(corpus)).plain
    print(json.dumps(audit_document(audit) | {"_report": report}))


if __name__ == "__main__":
    main(*sys.argv[1:])
