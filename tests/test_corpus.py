"""The committed corpus. The pytest plugin replays its entries, as `corpus` is a test path."""

import pickle
import re
from functools import partial

import pytest
import snippet_runs
from helpers import BROADCAST_BUG, CORPUS, ROOT, committed, samples, slow

from difffuzz.backends.dialects import plain_backends
from difffuzz.backends.spec import chosen
from difffuzz.corpus import codec
from difffuzz.corpus.history import is_back
from difffuzz.corpus.links import read_links
from difffuzz.corpus.store import Corpus
from difffuzz.corpus.tried import read_tried
from difffuzz.replay.entries import replay_in
from difffuzz.report.overview.contents import Contents
from difffuzz.report.overview.tables import spreadsheet, summary
from difffuzz.report.snippet import python_snippet


def hangs_on_luck(finding):
    """Whether it shows depends on the CPU, or on what happens to lie in memory."""
    return finding.needs_vectors or finding.is_intermittent or finding.key.symptom == "died"


def as_parameter(finding):
    """A hang has to be waited out, and a variant has to start or to compile."""
    is_slow = finding.key.is_hang or finding.key.variant
    return (slow if is_slow else pytest.param)(finding, id=finding.id)


@pytest.mark.parametrize("finding", [as_parameter(x) for x in samples() if not hangs_on_luck(x)])
def test_the_judge_and_the_snippet_both_see_a_fault_while_it_is_there(finding, pool):
    """`benchmarks/snippets.py` runs them all. The wrong digits may differ from CPU to CPU."""
    (replayed,) = replay_in(pool, finding, chosen(plain_backends()))
    if replayed.state == "cannot-run" and "may depend on the CPU" in replayed.note:
        pytest.skip(replayed.note)
    releases = {seen.versions[finding.key.library] for seen in finding.seen}
    if (
        finding.status == "open"
        and replayed.environment.versions[finding.key.library] not in releases
    ):
        pytest.skip("it began in a later release")
    assert replayed.state == ("fixed" if is_back(finding, replayed.environment) else "still-fails")
    failure = (snippet_runs.AS_STATED, "AssertionError")
    assert snippet_runs.outcome(finding).startswith(
        failure if replayed.is_faulty else snippet_runs.PASSES
    )


def test_a_complex_nan_fails_by_assertion():
    assert snippet_runs.outcome(committed()["spence-5fa35130"]) == snippet_runs.AS_STATED


def test_a_long_sum_keeps_to_one_thread_as_it_did_in_the_worker():
    assert "torch.set_num_threads(1)" in python_snippet(committed()["vector_norm-cc602e8f"])


def test_entries_are_in_order():
    for id, finding in committed().items():
        assert codec.encode(finding) == (CORPUS / f"{id}.json").read_bytes()
        assert finding.same_as is None or committed()[finding.same_as].same_as is None
        assert len(python_snippet(finding).splitlines()) <= (60 if finding.case.program else 20), id
    assert committed()[BROADCAST_BUG].upstream == "https://github.com/pytorch/pytorch/issues/188900"


def test_a_finding_from_another_process_is_saved_as_the_same_bytes():
    for finding in committed().values():
        assert codec.encode(pickle.loads(pickle.dumps(finding))) == codec.encode(finding)


def test_the_committed_report_is_current():
    corpus = Corpus(CORPUS)
    contents = Contents(
        list(committed().values()), read_tried(corpus), read_links(corpus, pytest.fail)
    )
    # These two rows count the catalogue's ops, and a new op should need no other file.
    of_corpus = partial(re.sub, r"\| (not tried|none) \|.*", "")
    saved = (ROOT / "reports" / "summary.md").read_text("utf-8")
    assert of_corpus(saved) == of_corpus(summary(contents))
    table = (ROOT / "reports" / "findings.csv").read_text("utf-8-sig")
    assert table.splitlines() == spreadsheet(contents).splitlines()
