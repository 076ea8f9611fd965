"""The committed corpus. The pytest plugin replays its entries, as `corpus` is a test path."""

import pytest
import snippets
from helpers import BROADCAST_BUG, CORPUS, ROOT, committed, samples

from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import read_tried
from difffuzz.report.overview.contents import Contents
from difffuzz.report.overview.tables import spreadsheet, summary
from difffuzz.report.snippet import python_snippet


def hangs_on_luck(finding):
    """Whether it shows depends on the CPU, or on what happens to lie in memory."""
    return finding.needs_vectors or finding.is_intermittent or finding.key.symptom == "died"


@pytest.mark.parametrize(
    "finding", [each for each in samples() if not hangs_on_luck(each)], ids=lambda each: each.id
)
def test_a_snippet_fails_while_its_fault_is_there(finding):
    """`benchmarks/snippets.py` runs them all."""
    due = snippets.AS_STATED if finding.status == "open" else snippets.PASSES
    assert snippets.outcome(finding) == due


def test_entries_are_in_order():
    for id, finding in committed().items():
        assert codec.encode(finding) == (CORPUS / f"{id}.json").read_bytes()
        assert finding.same_as is None or committed()[finding.same_as].same_as is None
        assert len(python_snippet(finding).splitlines()) <= 20, id
    assert committed()[BROADCAST_BUG].upstream == "https://github.com/pytorch/pytorch/issues/188900"


def test_the_committed_report_is_current():
    contents = Contents(list(committed().values()), read_tried(Corpus(CORPUS)))
    assert (ROOT / "reports" / "summary.md").read_text("utf-8") == summary(contents)
    table = (ROOT / "reports" / "findings.csv").read_text("utf-8-sig")
    assert table.splitlines() == spreadsheet(contents).splitlines()
