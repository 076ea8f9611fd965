"""`pytest corpus/`, as a project that has installed difffuzz runs it."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from helpers import BROADCAST_BUG, environment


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
