import json
import re

import pytest
from helpers import BROADCAST_BUG, cli


def replay(entry, *flags, plant=""):
    """The exit status, the entry's state, and its status on disk afterwards."""
    done = cli("replay", "--json", "--corpus", entry.parent, *flags, plant=plant)
    (replayed,) = json.loads(done.stdout)["entries"]
    assert replayed["id"] == BROADCAST_BUG
    return done.returncode, replayed["state"], json.loads(entry.read_text())["status"]


def mark_fixed(entry):
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"status": "fixed"}))


def test_the_life_of_an_entry(entry):
    assert replay(entry, "--strict") == (1, "still-fails", "open")
    assert replay(entry, "--strict", plant="repaired_mul") == (0, "fixed", "open")
    assert replay(entry, "--update", plant="repaired_mul") == (0, "fixed", "fixed")
    assert "torch" in json.loads(entry.read_text())["fixed_in"]["versions"]
    assert replay(entry) == (1, "regressed", "fixed")
    assert replay(entry, "--update") == (1, "regressed", "open")
    assert json.loads(entry.read_text())["upstream"].endswith("/188900")


@pytest.mark.parametrize(("plant", "status"), [("refusing_mul", 0), ("reshaping_mul", 1)])
def test_another_symptom_is_a_change_and_only_a_fault_is_a_regression(entry, plant, status):
    assert replay(entry, "--update", plant=plant) == (0, "changed", "open")
    mark_fixed(entry)
    assert replay(entry, plant=plant) == (status, "changed", "fixed")


def test_a_pass_in_the_same_release_on_another_cpu_is_no_fix(entry):
    assert replay(entry, "--update") == (0, "still-fails", "open")
    entry.write_text(re.sub(r'"vectors": "[^"]*"', '"vectors": "SVE2"', entry.read_text()))
    assert replay(entry, "--update", plant="repaired_mul") == (3, "cannot-run", "open")


def test_a_missing_backend_is_not_a_regression(entry):
    mark_fixed(entry)
    assert replay(entry, "--strict", "--update", plant="no_torch") == (3, "cannot-run", "fixed")
    assert replay(entry, "--backend", "jax") == (3, "cannot-run", "fixed")


def test_bad_entries_get_a_line_each_and_the_others_still_replay(entry):
    entry.with_name("damaged.json").write_text(entry.read_text()[:99])
    entry.with_name("newer.json").write_text('{"format": 99}')
    entry.with_name("oversized.json").write_text(entry.read_text() + " " * 2**20)
    done = cli("replay", "--corpus", entry.parent)
    damaged, newer, oversized = done.stderr.splitlines()
    assert "damaged.json: it is not valid JSON" in damaged
    assert "newer.json: it is in format 99" in newer
    assert "oversized.json: it is over the limit" in oversized
    assert done.stdout.startswith(f"still-fails  {BROADCAST_BUG}")
    assert done.returncode == 2


def test_a_search_that_meets_a_fixed_fault_calls_it_a_regression(entry):
    mark_fixed(entry)
    flags = [
        "--op",
        "sparse_mul",
        "--backend",
        "torch",
        "--cases",
        "200",
        "--seed",
        "1",
        "--fail-on",
        "new",
    ]
    done = cli("run", *flags, "--corpus", entry.parent)
    assert f"{BROADCAST_BUG}  (regression" in done.stdout
    assert done.returncode == 1
