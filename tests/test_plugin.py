"""`pytest corpus/`, as a project that has installed difffuzz runs it."""

import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from helpers import BROADCAST_BUG, committed, environment

from difffuzz.corpus.history import must_show_in


def run_pytest(folder, *flags, plant=""):
    command = [sys.executable, "-m", "pytest", "-q", "-ra", "-p", "no:hypothesispytest", *flags]
    return subprocess.run(
        command, cwd=folder, env=environment(plant), capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize(
    ("status", "plant", "result", "exit_status"),
    [
        ("open", "", "1 xfailed", 0),
        ("open", "repaired_mul", "1 xpassed", 0),
        ("fixed", "repaired_mul", "1 passed", 0),
        ("fixed", "", "1 failed", 1),
        ("fixed", "no_torch", "1 skipped", 0),
    ],
)
def test_an_entry_is_a_test(entry, status, plant, result, exit_status):
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"status": status}))
    done = run_pytest(entry.parent.parent, "corpus/", "--junitxml=out.xml", plant=plant)
    assert done.stdout.splitlines()[-1].startswith(result), done.stdout
    assert done.returncode == exit_status
    (case,) = ElementTree.parse(entry.parent.parent / "out.xml").iter("testcase")
    assert case.get("name") == BROADCAST_BUG
    assert {x.get("name"): x.get("value") for x in case.iter("property")}["api"] == "torch.mul"


@pytest.mark.parametrize(
    ("is_same_release", "plant", "result"),
    [
        (True, "", "1 xfailed"),
        (True, "repaired_mul", "1 failed"),
        (False, "repaired_mul", "1 xpassed"),
    ],
)
def test_strictly_an_open_entry_must_fail_in_its_own_release(
    entry, pool, is_same_release, plant, result
):
    """On any CPU, as this fault is one of logic."""
    if is_same_release:
        installed = pool.get("torch").environment.versions["torch"]
        entry.write_text(entry.read_text().replace('"2.0.0"', f'"{installed}"'))
    done = run_pytest(entry.parent.parent, "corpus/", "--difffuzz-strict", plant=plant)
    assert done.stdout.splitlines()[-1].startswith(result), done.stdout
    assert ("it was seen in this same torch" in done.stdout) == (result == "1 failed")


def test_the_shipped_corpus_is_held_to_that(pytestconfig, pool):
    assert pytestconfig.getoption("difffuzz_strict")
    here = {name: pool.get(name).environment for name in ("torch", "jax", "numpy")}
    entries = [each for each in committed().values() if each.backend in here]
    assert any(must_show_in(each, here[each.backend]) for each in entries)


def test_another_cpu_excuses_only_a_fault_that_a_kernel_may_cause():
    for id, must_show in [(BROADCAST_BUG, True), ("gelu-f0590198", False)]:
        entry = committed()[id]
        assert must_show_in(entry, entry.seen[0])
        assert must_show_in(entry, replace(entry.seen[0], cpu="another", vectors="")) == must_show


def test_a_damaged_entry_fails_alone(entry):
    entry.with_name("damaged.json").write_text("{")
    done = run_pytest(entry.parent.parent, "--difffuzz-backend", "numpy")
    assert "damaged.json: it is not valid JSON" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("1 failed, 1 skipped")


def test_a_project_with_no_corpus_imports_nothing_for_it(tmp_path):
    (tmp_path / "bundle-1a2b3c4d.json").write_text('{"format": 1}')
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    ours = [x for x in sys.modules if x.startswith(('difffuzz', 'numpy'))]\n"
        "    assert sorted(ours) == ['difffuzz', 'difffuzz.pytest_plugin']\n"
    )
    assert run_pytest(tmp_path).stdout.splitlines()[-1].startswith("1 passed in")
