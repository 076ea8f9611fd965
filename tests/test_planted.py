"""Faults planted in a real library are found, blamed on it and shrunk."""

import json
import platform
import re
from dataclasses import replace

import pytest
from helpers import (
    assert_only_the_plant_fails,
    cli,
    fails_by_assertion,
    findings_of,
    run_script,
    slow,
)

from difffuzz.corpus import codec
from difffuzz.corpus.store import Corpus
from difffuzz.engine.plan import make_plan
from difffuzz.engine.sources.edge_cases import edge_cases, portions
from difffuzz.registry import REGISTRY
from difffuzz.report.snippet import python_snippet

# torch's own add is wrong on complex infinities.
REAL = "--dtype float32 --dtype float64 --dtype bfloat16 --dtype int64 --dtype uint8"
ADD = f"--op add --check value --backend torch --backend numpy --seed 1 {REAL}"
NDTR = "--op ndtr --backend numpy --cases 100 --seed 1"
# Enough for a fault that the edge cases show, and those are the same for any seed.
SHORT_NDTR = "--op ndtr --backend numpy --dtype float32 --cases 10 --seed 1"
short_and_long = pytest.mark.parametrize("flags", [SHORT_NDTR, slow(NDTR)], ids=["short", "long"])


def snippet_of(folder, finding):
    return python_snippet(Corpus(folder).find(finding["id"]))


@pytest.mark.parametrize(
    ("plant", "check"),
    [
        ("value", "value"),
        ("shape", "shape"),
        ("dtype", "dtype"),
        ("mutation", "mutation"),
        ("segfault", "crash"),
        slow("hang", "crash"),
    ],
)
@pytest.mark.parametrize("cases", [4, slow(100)])
def test_a_planted_fault(tmp_path, plant, check, cases):
    done = cli("run", "--json", "--corpus", tmp_path, *ADD.split(), "--cases", cases, plant=plant)
    document = json.loads(done.stdout)
    assert (done.returncode, document["cases"]) == (0, cases)
    (finding,) = document["findings"]
    assert (finding["library"], finding["api"], finding["check"]) == ("torch", "torch.add", check)
    assert finding["elements"] <= 6  # each plant needs three elements in its first operand

    snippet = snippet_of(tmp_path, finding)
    assert len(snippet.splitlines()) <= 15
    assert_only_the_plant_fails(tmp_path, finding["id"], plant)


@pytest.mark.parametrize(
    "flags", [f"{ADD} --cases 100", NDTR, slow("--op sum --op matmul --cases 24 --seed 1")]
)
def test_with_nothing_planted_nothing_is_reported(tmp_path, flags):
    assert findings_of(tmp_path, flags) == []


@short_and_long
def test_one_fault_does_not_hide_another_in_the_same_op(tmp_path, flags):
    findings = findings_of(tmp_path, flags, "two_in_one_op")
    assert sorted((each["library"], str(each["got"])[:4]) for each in findings) == [
        ("scipy", "0.07"),
        ("scipy", "nan"),
    ]


@short_and_long
def test_faults_with_one_symptom_in_two_places_are_two_entries(tmp_path, flags):
    findings = findings_of(tmp_path, flags, "two_alike")
    ranges = sorted(each["extents"][0]["range"] for each in findings)
    assert ranges == ["a above 1000", "a from 2 to 4"]


def test_a_fault_in_four_dtypes_is_one_entry_with_its_range_and_worst_input(tmp_path):
    floats = ["float32", "float64", "float16", "bfloat16"]
    flags = "--op tanh --check value --backend torch --cases 30 --seed 1"
    flags += "".join(f" --dtype {name}" for name in floats)
    findings = findings_of(tmp_path, flags, "every_float_dtype")
    (finding,) = (each for each in findings if each["api"] == "torch.tanh")
    assert finding["dtypes"][:4] == [each["dtype"] for each in finding["extents"]] == floats
    assert all(each["range"].startswith("a below -5.4") for each in finding["extents"])
    shown = cli("show", finding["id"], "--corpus", tmp_path).stdout
    assert "range    float32: a below -5.4\n" in shown
    assert re.search(r"worst    float32: a = -\S+ gives -0.5 for -1.0, \S+e\+06 ULP off", shown)


@pytest.mark.slow
def test_exhaustive_finds_the_one_wrong_float16(tmp_path):
    flags = f"run --op sqrt --backend torch --exhaustive --json --corpus {tmp_path}"
    document = json.loads(cli(*flags.split(), plant="one_value").stdout)
    assert document["values"] == document["refereed"] == 2 * 2**16
    assert [each["extents"][0]["worst"]["inputs"] for each in document["findings"]] == [["1234.0"]]


def test_exhaustive_float32_is_screened_by_a_wider_run(tmp_path):
    """The first portion has the subnormals that hold the fault."""
    neg = REGISTRY.ops["neg"]
    plan = make_plan([neg], ["numpy"], ["float32"], 0, exhaustive=True)
    first = next(edge_cases(neg, "value", plan, 0))
    assert portions(neg, "value", plan) * first.case.elements == 2**32
    flags = "--op neg --backend numpy --exhaustive --dtype float32 --seconds 0.5"
    (finding,) = findings_of(tmp_path, flags, "narrow_band")
    assert finding["got"] == 1


@pytest.mark.slow
def test_a_large_input_that_cannot_shrink_is_a_formula(tmp_path):
    (finding,) = findings_of(tmp_path, f"{NDTR} --dtype float32", "long_arrays")
    snippet = snippet_of(tmp_path, finding)
    assert finding["elements"] == 1000
    assert len(snippet) < 500
    assert (tmp_path / f"{finding['id']}.json").stat().st_size < 2500
    assert fails_by_assertion(run_script(snippet, "long_arrays"))


@short_and_long
def test_an_intermittent_fault_is_repeated_accordingly(tmp_path, flags):
    finding = findings_of(tmp_path, flags, "intermittent")[0]
    entry = Corpus(tmp_path).find(finding["id"])
    assert 0.3 < entry.hits / entry.tries < 0.9
    assert fails_by_assertion(run_script(python_snippet(entry), "intermittent"))


@short_and_long
def test_garbage_is_one_fault_whatever_comes_out(tmp_path, flags):
    (finding,) = findings_of(tmp_path, flags, "garbage")
    assert "gives garbage" in finding["summary"]
    replayed = cli("replay", "--corpus", tmp_path, plant="garbage")
    assert replayed.stdout.startswith("still-fails")


def test_garbage_that_passes_by_luck_is_neither_a_fix_nor_a_regression(tmp_path):
    (finding,) = findings_of(tmp_path, SHORT_NDTR, "garbage")

    def replay(plant):
        done = cli("replay", "--update", "--corpus", tmp_path, plant=plant)
        return done.returncode, done.stdout.split()[0], Corpus(tmp_path).find(finding["id"]).status

    assert replay("") == (0, "fixed", "fixed")
    assert replay("garbage") == (0, "still-fails", "open")
    if platform.libc_ver()[0] == "glibc":
        assert replay("reads_new_memory") == (0, "still-fails", "open")

    path = Corpus(tmp_path).path(finding["id"])
    path.write_text(re.sub(r'"scipy": "[^"]*"', '"scipy": "1.0.0"', path.read_text()))
    entry = Corpus(tmp_path).find(finding["id"])
    path.write_bytes(codec.encode(replace(entry, status="fixed", fixed_in=entry.seen[0])))
    assert replay("garbage") == (1, "regressed", "open")


@short_and_long
def test_a_fault_that_depends_on_vector_width_says_so(tmp_path, flags):
    (finding,) = findings_of(tmp_path, flags, "vectors_only")
    path = tmp_path / f"{finding['id']}.json"
    assert "vector width" in cli("show", finding["id"], "--corpus", tmp_path).stdout

    def replayed():
        (entry,) = json.loads(cli("replay", "--json", "--corpus", tmp_path).stdout)["entries"]
        assert "vector width" in entry["note"]
        return entry["state"]

    assert replayed() == "fixed"
    elsewhere = json.loads(path.read_text())
    elsewhere["seen"][0]["vectors"] = "SVE2"
    path.write_text(json.dumps(elsewhere))
    assert replayed() == "cannot-run"


@pytest.mark.slow
def test_a_sequential_sum_in_l1_loss_is_found_and_written_as_a_formula(tmp_path):
    flags = "--op l1_loss --check value --dtype float32 --seed 1"
    assert findings_of(tmp_path, f"{flags} --cases 120") == []
    # Few cases are long enough, so it takes this many whatever the seed.
    finding = findings_of(tmp_path, f"{flags} --backend torch --cases 600", "sequential_l1")[0]
    assert (finding["api"], finding["severity"]) == ("torch.nn.functional.l1_loss", "precision")
    snippet = snippet_of(tmp_path, finding)
    assert len(snippet.splitlines()) < 20
    assert len(snippet) < 600 < finding["elements"]
    assert_only_the_plant_fails(tmp_path, finding["id"], "sequential_l1")


@pytest.mark.parametrize(
    ("plant", "need"),
    [
        ("strides_ignored", "an operand is transposed"),
        slow("out_unwritten", "`out` is given"),
        slow("not_in_place", "the call is in place"),
    ],
)
def test_a_fault_of_one_call_form_says_so(tmp_path, plant, need):
    flags = "--op cumsum --check value --backend torch --dtype float32 --cases 300 --seed 1"
    findings = findings_of(tmp_path, flags, plant)
    assert findings
    assert all(need in each["needs"] for each in findings)
    assert_only_the_plant_fails(tmp_path, findings[0]["id"], plant)
