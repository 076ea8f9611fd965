"""The committed corpus, as regression tests."""

import contextlib
import multiprocessing
import sys
import warnings

import pytest
from helpers import BROADCAST_BUG, CORPUS

from difffuzz.backends.spec import BACKENDS, chosen
from difffuzz.campaign.replay import replay
from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.report.snippet import python_snippet

FINDINGS = {finding.id: finding for finding in Corpus(CORPUS).load(pytest.fail)}
ASSERTION_FAILED = 42


@pytest.fixture(scope="module")
def replayed():
    return {
        result.finding.id: result for result in replay(list(FINDINGS.values()), chosen(BACKENDS))
    }


@pytest.fixture(scope="module")
def fresh_processes():
    """Each snippet gets a process of its own, without paying for the imports each time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "jax.experimental.sparse", "scipy.sparse", __name__])
    return context


def run_snippet(script):
    warnings.simplefilter("ignore")
    with contextlib.suppress(AssertionError):
        exec(script, {})
        return
    sys.exit(ASSERTION_FAILED)


def hangs_on_luck(finding):
    """Whether it shows depends on the CPU, or on what happens to lie in memory."""
    return finding.needs_vectors or finding.is_intermittent or finding.fault.key.symptom == "died"


@pytest.mark.parametrize("id", FINDINGS)
def test_an_entry_replays_as_recorded(id, replayed):
    finding, result = FINDINGS[id], replayed[id]
    assert not result.is_regression
    if not hangs_on_luck(finding):
        assert result.state == {"open": "still-fails", "fixed": "fixed"}[finding.status]


@pytest.mark.parametrize("id", [id for id, each in FINDINGS.items() if not hangs_on_luck(each)])
def test_a_snippet_fails_while_its_fault_is_there(id, replayed, fresh_processes):
    script = python_snippet(FINDINGS[id])
    assert len(script.splitlines()) <= 15
    process = fresh_processes.Process(target=run_snippet, args=(script,))
    process.start()
    process.join()
    assert process.exitcode == (ASSERTION_FAILED if replayed[id].is_faulty else 0)


def test_entries_are_in_order():
    for id, finding in FINDINGS.items():
        assert codec.encode(finding) == (CORPUS / f"{id}.json").read_bytes()
        assert finding.same_as is None or FINDINGS[finding.same_as].same_as is None
    assert FINDINGS[BROADCAST_BUG].upstream == "https://github.com/pytorch/pytorch/issues/188900"
