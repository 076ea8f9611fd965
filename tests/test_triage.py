"""Causes, their order, marks, and what a run shows of them."""

import json
import shutil
import sys
from dataclasses import replace
from datetime import date

import pytest
from helpers import BROADCAST_BUG, CORPUS, ROOT, as_first_found, cli, committed, document
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from difffuzz.backends import index
from difffuzz.backends.spec import Spec, newest_among
from difffuzz.corpus import codec
from difffuzz.corpus.links import FILE, Link
from difffuzz.corpus.store import Corpus
from difffuzz.replay.entries import Replayed
from difffuzz.report.issue import issue_text
from difffuzz.triage import linker
from difffuzz.triage.causes import Groups, causes
from difffuzz.triage.priority import RULES, priority, rank
from difffuzz.triage.probe import UNKNOWN

RECURRENCE = ["hermite_polynomial_h-af955ccf", "hermite_polynomial_h-ae597061"]
RECURRENCE += ["hermite_polynomial_h-4d12f67c"]
AT_INFINITY = ["bessel_j1-cd8b914b", "airy_ai-eba84e46"]
ALONE = ["bessel_y0-cefda6a9", "polygamma-9a34f2cc", "airy_ai-3126155e", BROADCAST_BUG]
HALVED = "--op numpy.quantile --backend numpy --dtype float32 --cases 4 --seed 1"


def corpus_of(folder, ids):
    for id in ids:
        finding = replace(as_first_found(id), same_as=None, upstream=None, decision=None)
        (folder / f"{id}.json").write_bytes(codec.encode(finding))
    return folder


@pytest.fixture(scope="module")
def triaged(tmp_path_factory):
    folder = corpus_of(tmp_path_factory.mktemp("triaged"), RECURRENCE + AT_INFINITY + ALONE)
    before = {path: path.read_bytes() for path in folder.glob("*.json")}
    found = document("triage", "--corpus", folder)
    assert before == {path: path.read_bytes() for path in folder.glob("*.json")}
    return folder, found


@pytest.fixture
def folder(triaged, tmp_path):
    return shutil.copytree(triaged[0], tmp_path / "corpus")


def rows_of(folder):
    return {row["id"]: row for row in document("list", "--corpus", folder)}


def test_experiments_join_what_has_one_cause_and_nothing_else(triaged):
    groups = {frozenset([x["id"], *x["others"]]) for x in triaged[1]["causes"]}
    assert groups == set(map(frozenset, [RECURRENCE, AT_INFINITY, *([id] for id in ALONE)]))


def test_a_list_has_each_entry_with_its_cause_and_rank(folder):
    rows = rows_of(folder)
    assert (rows[BROADCAST_BUG]["rank"], rows["airy_ai-3126155e"]["rank"]) == (1, 6)
    assert len({(rows[id]["cause"], rows[id]["rank"]) for id in RECURRENCE}) == 1
    lines = cli("list", "--corpus", folder).stdout.splitlines()
    assert lines[0] == "# Priority high. It is a silent, gross error on ordinary numbers."
    assert sum(line.startswith("  ") for line in lines) == 3
    assert lines[-1] == "9 entries, of 6 causes."


def test_one_issue_text_covers_a_cause(folder):
    text = cli("snippet", RECURRENCE[0], "--format", "issue", "--corpus", folder).stdout
    assert text.partition("same cause:\n\n")[2].partition("\n\n")[0].count("- torch") == 2
    assert "It has not been tried on the newest release of torch." in text


def test_same_as_overrules_the_links():
    a, b, c = (replace(committed()[id], same_as=None) for id in RECURRENCE[:3])
    links = [Link(b.id, a.id, ""), Link(c.id, "gone-12345678", "")]

    def sizes(*entries):
        return sorted(len(cause.entries) for cause in causes(entries, links))

    assert sizes(a, b, c) == [1, 2]
    assert sizes(replace(a, same_as=a.id), b, c) == sizes(a, replace(b, same_as=b.id), c) == [1] * 3
    (pair,) = (x for x in causes([a, replace(b, same_as=c.id), c], links) if x.others)
    assert {each.id for each in pair.entries} == {b.id, c.id}


@given(st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 2), max_size=12))
def test_groups_are_what_the_joins_connect(pairs):
    groups, sets = Groups(), {x: {x} for x in "abcdefg"}
    for left, right in pairs:
        groups.join(left, right)
        sets |= dict.fromkeys(union := sets[left] | sets[right], union)
    assert sets == {x: {y for y in sets if groups.of(y) == groups.of(x)} for x in sets}


def test_an_entry_is_tried_against_only_so_many_others(monkeypatch):
    class Counting:
        calls = 0

        def at(self, entry, point):
            self.calls += 1
            return UNKNOWN

    monkeypatch.setattr(linker, "signs", lambda entry: ())
    model, counting, calls = committed()[RECURRENCE[0]], Counting(), []
    linking = linker.Linker(counting)
    for number in range(60):
        key = replace(model.key, traits=frozenset({f"copy-{number}"}))
        linking.link(replace(model, mismatch=replace(model.mismatch, key=key), same_as=None))
        calls.append(counting.calls - sum(calls))
    assert calls[-1] == calls[linker.MAX_TRIED] > 0


def test_the_worse_comes_first():
    ids = [BROADCAST_BUG, "sparse_mul-cb0dbe0e", "bessel_y0-cefda6a9", "kve-2a1492e8"]
    ids += ["tanh-c5d43af8", "i0-09b0280b", "gammaln-78b70b6b", "airy_ai-3126155e"]
    assert sorted(ids, key=lambda id: rank(as_first_found(id))) == ids
    levels = [priority(committed()[id]).priority for id in ids]
    assert levels == ["high"] * 2 + ["normal"] * 2 + ["low"] * 3 + ["expected"]


def test_the_manual_has_the_rules_in_their_order():
    rows = "".join(f"| `{x.level}` | {x.place + 1} | {x.why} |\n" for x in RULES)
    assert rows in (ROOT / "docs" / "triage.md").read_text("utf-8")


def test_a_mark_holds_for_the_cause_until_it_is_taken_away(folder):
    url = "https://example.org/1"
    cli("mark", RECURRENCE[1], "WontFix", "--url", url, "--note", "by design", "--corpus", folder)
    rows = rows_of(folder)
    assert {id for id, row in rows.items() if row["decision"] == "wontfix"} == set(RECURRENCE)
    assert (rows[RECURRENCE[0]]["decision_url"], rows[RECURRENCE[1]]["status"]) == (url, "open")
    assert "won't fix: by design" in cli("show", RECURRENCE[1], "--corpus", folder).stdout
    cli("mark", RECURRENCE[2], "none", "--corpus", folder)
    assert not any(row["decision"] for row in rows_of(folder).values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("reported --url javascript:alert(1)", "takes a web address"),
        ("none --note why", "takes no --url or --note"),
        (f"false --note {'x' * 2001}", "at most 2,000 characters"),
    ],
    ids=["no address", "nothing to note", "too long"],
)
def test_a_bad_mark_changes_nothing(folder, words, message):
    done = cli("mark", BROADCAST_BUG, *words.split(), "--corpus", folder)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert rows_of(folder)[BROADCAST_BUG]["decision"] is None


def test_a_mark_keeps_a_key_of_the_users_own(tmp_path):
    path = shutil.copy(ROOT / "tests" / "released" / "corpus" / f"{BROADCAST_BUG}.json", tmp_path)
    entry = json.loads((tmp_path / path).read_text()) | {"difffuzz": "mine"}
    (tmp_path / path).write_text(json.dumps(entry))
    done = cli("mark", BROADCAST_BUG, "false", "--corpus", tmp_path)
    assert (done.returncode, "rename your own" in done.stderr) == (2, True)
    assert json.loads((tmp_path / path).read_text()) == entry


def test_damaged_links_are_named_and_the_entries_still_listed(folder):
    (folder / FILE).write_text("what\tever\n")
    done = cli("list", "--corpus", folder)
    assert (done.returncode, FILE in done.stderr) == (2, True)
    assert done.stdout.endswith("9 entries, of 9 causes.\n")


def test_a_new_entry_of_a_marked_cause_is_quiet(tmp_path):
    corpus_of(tmp_path, RECURRENCE[:1])
    flags = "--op hermite_polynomial_h --backend torch --dtype float32 --check value --cases 4"
    flags = [*flags.split(), "--seed", 1, "--corpus", tmp_path]
    cli("mark", RECURRENCE[0], "wontfix", "--corpus", tmp_path)
    new = [x for x in document("run", *flags)["findings"] if x["new"] and x["got"] == "nan"]
    rows = rows_of(tmp_path)
    assert {(x["cause"], x["decision"]) for x in new} == {(rows[RECURRENCE[0]]["cause"], "wontfix")}
    assert rows[new[0]["id"]]["decision"] == "wontfix"
    shown = cli("run", *flags).stdout
    assert "of causes that are marked" in shown
    assert new[0]["id"] not in shown


def test_a_mark_passes_the_gate_for_new_faults(tmp_path):
    def status(gate):
        flags = [*HALVED.split(), "--corpus", tmp_path, "--fail-on", gate]
        return cli("run", *flags, plant="quantile_halved").returncode

    assert status("new") == 1
    for kind, of_any in (("reported", 1), ("false", 0)):
        for path in tmp_path.glob("*.json"):
            cli("mark", path.stem, kind, "--corpus", tmp_path)
            path.write_text(path.read_text().replace('"status": "open"', '"status": "fixed"'))
        assert (status("new"), status("any")) == (0, of_any)


def test_a_lesser_finding_is_saved_but_neither_shown_nor_failed_on(tmp_path):
    flags = "--op i0 --backend numpy --dtype float64 --check value --cases 3 --seed 1 --fail-on any"
    done = cli("run", *flags.split(), "--min-priority", "high", "--corpus", tmp_path)
    saved = [path.stem for path in tmp_path.glob("*.json")]
    assert (done.returncode, f"Not shown: {len(saved)} faults under" in done.stdout) == (0, True)
    assert not any(id in done.stdout for id in saved)
    assert cli("run", *flags.split(), "--corpus", tmp_path).returncode == 1


@pytest.mark.parametrize(
    ("line", "outcomes", "status"),
    [("unset PLANT", {"passes"}, 1), (":", set(), 0), ("PLANT=quantile_refused", {"unknown"}, 0)],
    ids=["the baseline is right", "it is wrong too", "it refuses"],
)
def test_a_run_reports_only_what_its_baseline_lacks(tmp_path, line, outcomes, status):
    (python := tmp_path / "python").write_text(f'#!/bin/sh\n{line}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    flags = [*HALVED.split(), "--baseline", f"numpy@{python}", "--corpus", tmp_path / "corpus"]
    done = cli("run", *flags, "--fail-on", "new", "--json", plant="quantile_halved")
    run = json.loads(done.stdout)
    assert ({x["baseline"] for x in run["findings"]}, done.returncode) == (outcomes, status)
    assert bool(run["shared_with_baseline"]) == (not outcomes)


@pytest.mark.parametrize(("baseline", "message"), [("jax", "not of a library"), ("numpy", "very")])
def test_a_baseline_has_to_be_another_install_of_the_library(tmp_path, baseline, message):
    done = cli("run", *HALVED.split(), "--baseline", baseline, "--corpus", tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_the_latest_release_is_the_newest_final_one_and_is_recorded_as_such(monkeypatch):
    offers = [Version(x) for x in ("2.9.0", "99.1.0+cpu", "100.0.0rc1")]
    monkeypatch.setattr(index, "offered", lambda package, minor: offers)
    monkeypatch.setattr(index, "newest", index.newest.__wrapped__)
    spec, entry = Spec.parse("torch==latest"), as_first_found(BROADCAST_BUG)
    assert spec.name == "torch==99.1.0"
    there = replace(entry.seen[0], backend=spec.name, versions={"torch": "99.1.0"})
    passed = Replayed(entry, spec, "fixed", environment=there)
    assert passed.recorded_in(entry, newest_among([spec.name])).newest is None
    entry = codec.decode(codec.encode(passed.recorded_in(entry, newest_among(["torch==latest"]))))
    assert (entry.status, entry.passes_in) == ("fixed", (there,))
    assert f"the newest release on {date.today()}, does not have it" in issue_text(entry)


def test_the_committed_links_are_of_entries_that_are_there():
    rows = [line.split("\t") for line in (CORPUS / FILE).read_text().splitlines()[1:]]
    assert {id for row in rows for id in row[:2]} <= committed().keys()
    assert Corpus(CORPUS).find(rows[0][0]).key.library == committed()[rows[0][1]].key.library
