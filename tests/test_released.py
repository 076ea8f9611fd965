"""What 0.1.0 released still works: its corpus, flags, JSON keys and names.

This sees difffuzz only as a user does, so it imports no submodule. See released/README.md.
"""

import csv
import dataclasses
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import difffuzz

RELEASED = Path(__file__).parent / "released"
SAVED = RELEASED / "corpus"
SCRIPT = RELEASED / "script.py"
SURFACE = json.loads((RELEASED / "surface.json").read_text())
PASSES = ("first", "again")
WITH_USERS_KEYS = "i0-b5a406b3.json"
ADDED = "neg-d06b427c"  # by the script
RENAMED = "median of two integers.json"
MAY_DEPEND_ON_THE_CPU = {
    "lower_median-2cee3445",
    "nextafter-115c3648",
    "remainder-9f754e04",
    "sparse_erf-fbc8eaa2",
    "vector_norm-cc602e8f",
}


def python(*words, folder):
    settings = {"DIFFFUZZ_JOBS": "1", "CUDA_VISIBLE_DEVICES": "", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *words]
    return subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, timeout=900
    )


def command(*words, folder):
    return python("-m", "difffuzz", *words, folder=folder)


def table(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def files_of(corpus):
    return {path.name: path.read_bytes() for path in corpus.glob("*.json")}


def saved_entries():
    return {entry["id"]: entry for entry in map(json.loads, files_of(SAVED).values())}


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(SAVED, tmp_path / "corpus")
    return tmp_path


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """Where the script has run twice. Each pass leaves its logs and a copy of the corpus."""
    folder = tmp_path_factory.mktemp("released")
    shutil.copytree(SAVED, folder / "corpus")
    for name in PASSES:
        done = python(SCRIPT, name, folder=folder)
        assert done.returncode == 0, f"the script failed in the pass {name!r}:\n{done.stderr}"
        shutil.copytree(folder / "corpus", folder / name / "corpus")
    return folder


def documents(log, name):
    return [document for each, document in json_lines(log / "documents.jsonl") if each == name]


# The saved corpus


def test_each_saved_entry_is_listed_as_it_was(used):
    entries = saved_entries()
    entries[WITH_USERS_KEYS.removesuffix(".json")]["status"] = "fixed"  # by the script
    (listed,) = documents(used / "first", "list")
    rows = [row for row in listed if row["id"] != ADDED]
    assert [row["id"] for row in rows] == SURFACE["listed"]
    for row in rows:
        entry = entries[row["id"]]
        saved = {key: entry[key] for key in ("severity", "status", "same_as")}
        saved |= {key: entry["key"][key] for key in ("op", "library", "api", "check")}
        assert saved.items() <= row.items()


def test_the_spreadsheet_keeps_its_columns_and_a_row_for_each_entry(used):
    before, now = table(RELEASED / "findings.csv"), table(used / "first/site/findings.csv")
    assert list(now[0])[: len(before[0])] == list(before[0])
    facts = [column for column in before[0] if column not in ("rank", "summary")]  # for people

    def facts_of(rows):
        return sorted([row[column] for column in facts] for row in rows if row["id"] != ADDED)

    assert facts_of(now) == facts_of(before)


def test_each_saved_entry_replays_and_stays_as_it_is(folder):
    done = command("replay", "--json", folder=folder)
    assert done.returncode == 0, done.stderr
    states = {row["id"]: row["state"] for row in json.loads(done.stdout)["entries"]}
    assert states.keys() == saved_entries().keys()
    for id, entry in saved_entries().items():
        library = entry["key"]["library"]
        releases = {seen["versions"][library].partition("+")[0] for seen in entry["seen"]}
        if entry["status"] == "fixed":
            assert states[id] == "fixed", id
        elif id in MAY_DEPEND_ON_THE_CPU:
            continue
        elif version(library).partition("+")[0] in releases:
            assert states[id] == "still-fails", id
        else:
            assert states[id] != "cannot-run", id
    assert files_of(folder / "corpus") == files_of(SAVED)


def test_a_run_that_the_release_left_interrupted_is_resumed_or_passed_over(folder):
    assert list(SAVED.glob(".difffuzz/run-*.json")), "git ignores these unless they are forced"
    done = command("run", "--resume", folder=folder)
    assert done.returncode == 0 or "no interrupted run" in done.stderr, done.stderr


# The script, twice over


def test_only_the_entries_that_changed_are_rewritten(used):
    saved, first = files_of(SAVED), files_of(used / "first" / "corpus")
    assert first.keys() - saved.keys() == {f"{ADDED}.json"}
    changed = {name for name in saved if first[name] != saved[name]}
    assert changed - {RENAMED} == {WITH_USERS_KEYS}  # RENAMED is seen anew on another machine


def test_the_second_pass_changes_no_entry(used):
    assert files_of(used / "again" / "corpus") == files_of(used / "first" / "corpus")


def test_a_users_keys_survive_an_update(used):
    before, after = (
        json.loads((x / WITH_USERS_KEYS).read_text()) for x in (SAVED, used / "corpus")
    )
    assert (before["status"], after["status"]) == ("open", "fixed")
    for key in ("oracle", "difffuzz", "priority", "steps", "ticket"):
        assert after[key] == before[key], key


def test_runs_add_to_the_saved_record_of_calls(used):
    def calls(corpus):
        return {
            (row["op"], row["library"], row["release"], row["check"], outcome): int(row[outcome])
            for row in table(corpus / ".tried.tsv", "\t")
            for outcome in ("right", "faulty", "refused")
        }

    saved, first, again = map(calls, [SAVED, *(used / name / "corpus" for name in PASSES)])
    assert saved.items() <= again.items()
    assert sum(saved.values()) < sum(first.values()) < sum(again.values())


@pytest.mark.parametrize("name", PASSES)
def test_the_script_uses_each_released_flag(used, name):
    """A flag with a choice of words is recorded once for each, such as `--format issue`."""
    lines = json_lines(used / name / "commands.jsonl")
    unused = [
        f"{subcommand} {flag}"
        for subcommand, flags in SURFACE["flags"].items()
        for flag in flags
        if not any(f" {flag} " in f" {' '.join(x)} " for x in lines if subcommand in ("", x[0]))
    ]
    assert not unused


def test_the_script_reads_each_released_key_and_name():
    source = SCRIPT.read_text()
    paths = [path for paths in SURFACE["json"].values() for path in paths]
    keys = {key for path in paths for key in path.split(".")}
    assert not [key for key in keys if not re.search(rf'\["{key}"\]|\b{key}=', source)]
    assert not [name for name in SURFACE["python"] if f"difffuzz.{name}" not in source]


# The recorded surface may grow, and never shrinks


def values_at(document, path):
    """Lists are looked into, so each of their rows must have the key."""
    values = [document]
    for key in path.split("."):
        rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
        assert all(key in row for row in rows), f"the key {path} is gone"
        values = [row[key] for row in rows]
    return values


@pytest.mark.parametrize("name", SURFACE["json"])
def test_no_json_key_is_gone(used, name):
    for each in PASSES:
        found = documents(used / each, name)
        for path in SURFACE["json"][name]:
            assert [value for document in found for value in values_at(document, path)], path


def test_no_op_has_lost_its_name_its_family_or_an_api(used):
    (listed,) = documents(used / "first", "ops")
    ops = {op["name"]: op for op in listed}
    for before in table(RELEASED / "ops.tsv", "\t"):
        assert ops[before["name"]]["family"] == before["family"], before
        assert set(before["apis"].split(";")) <= set(ops[before["name"]]["apis"]), before


def parameters_of(function):
    """Each as it is written, such as `seed=0`, after how it may be passed."""
    parameters = inspect.signature(function).parameters.values()
    return {f"{x.kind.description} {x.replace(annotation=x.empty)}": x for x in parameters}


@pytest.mark.parametrize("name", SURFACE["python"])
def test_a_python_name_can_be_used_as_it_was(name):
    assert name in difffuzz.__all__
    now, before = getattr(difffuzz, name), SURFACE["python"][name]
    assert set(before.get("bases", ())) <= {x.__name__ for x in getattr(now, "__mro__", ())}
    if fields := before.get("fields"):
        assert [field.name for field in dataclasses.fields(now)][: len(fields)] == fields
    if recorded := before.get("parameters"):
        parameters = parameters_of(now)
        assert set(recorded) <= parameters.keys()
        positional = [text for text in recorded if text.startswith("positional")]
        assert list(parameters)[: len(positional)] == positional
        for added in (x for text, x in parameters.items() if text not in recorded):
            assert added.default is not added.empty or added.kind is added.VAR_KEYWORD, added
