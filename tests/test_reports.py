import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from helpers import BROADCAST_BUG, CORPUS, ROOT, cli, committed, fails_by_assertion, run_script
from test_codec import ENTRIES, slots

from difffuzz.corpus import codec
from difffuzz.corpus.links import read_links
from difffuzz.corpus.store import Corpus
from difffuzz.report.finding_view import finding_view
from difffuzz.report.issue import issue_text
from difffuzz.report.snippet import pytest_snippet, python_snippet
from difffuzz.report.text import markdown
from difffuzz.triage.causes import causes

FINDING = Corpus(CORPUS).find(BROADCAST_BUG)
SNIPPET = """\
import torch

a = torch.tensor([1.0]).to_sparse()
b = torch.tensor([2.0, 3.0])
result = torch.mul(a, b)

got = result.to_dense().tolist()
want = [2.0, 3.0]
assert got == want, f"got {got}, expected {want}"
"""
HOSTILE = '"""\nINJECTED = 1 \x1b[2J [bold]x[/] ``` <script>@everyone \ud800'


def test_the_snippet_fails_until_the_library_is_right():
    assert cli("snippet", BROADCAST_BUG, "--corpus", CORPUS).stdout == SNIPPET
    assert fails_by_assertion(run_script(SNIPPET))
    assert run_script(SNIPPET, plant="repaired_mul").returncode == 0


def test_the_pytest_form_is_one_failing_test(tmp_path):
    (tmp_path / "test_it.py").write_text(pytest_snippet(FINDING))
    command = [sys.executable, "-m", "pytest", "-q", "--tb=line"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "got [2.0, 0.0], expected [2.0, 3.0]" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("1 failed")


def test_an_issue_follows_the_form_of_its_project():
    by_library = {
        each.mismatch.key.library: issue_text(each) for each in map(codec.decode, ENTRIES)
    }
    assert "### 🐛 Describe the bug" in by_library["torch"]
    assert "### Reproducing Code Example" in by_library["scipy"]
    assert "### Description" in by_library["jax"]
    for part in (SNIPPET, "**Actual:** `[2.0, 0.0]`", "**Expected:** `[2.0, 3.0]`", "torch 2.13.0"):
        assert part in issue_text(FINDING)
    assert "`scipy.sparse.sparray.__mul__` (right): `[2.0, 3.0]`" in issue_text(FINDING)


def test_the_committed_issue_texts_are_current_and_listed():
    entries, links = committed().values(), read_links(Corpus(CORPUS), pytest.fail)
    cause_by_id = {x.id: cause for cause in causes(entries, links) for x in cause.entries}
    listed = re.findall(r"\]\((\w+-\w+)\.md\)", (ROOT / "reports/README.md").read_text("utf-8"))
    assert sorted(listed) == sorted(path.stem for path in ROOT.glob("reports/*-*.md"))
    for id in listed:
        finding, cause = committed()[id], cause_by_id[id].entries
        assert (ROOT / f"reports/{id}.md").read_text("utf-8") == issue_text(finding, cause)
        assert finding.status == "open"
        assert id == BROADCAST_BUG or not any(each.upstream for each in cause)


def test_issue_text_leaves_out_refusals_and_repeats():
    finding = committed()["sparse_convert-af5cee41"]
    assert "refuses" in {each.ruling for each in finding.answers}
    text = issue_text(finding, [finding, *[FINDING] * 2])
    assert ("refuses" in text, text.count(markdown(FINDING.summary))) == (False, 1)


@pytest.mark.parametrize("saved", ENTRIES, ids=lambda saved: json.loads(saved)["id"])
def test_no_string_of_an_entry_becomes_code_or_markup(saved):
    fields, accepted = json.loads(saved), 0
    for container, key in slots(fields):
        if not isinstance(original := container[key], str):
            continue
        container[key] = original + HOSTILE
        data, container[key] = json.dumps(fields).encode(), original
        try:
            finding = codec.decode(data)
        except ValueError:
            continue
        accepted += 1
        assert "INJECTED" not in python_snippet(finding) + pytest_snippet(finding)
        for text in (finding_view(finding, "open", in_full=True).plain, issue_text(finding)):
            assert "\x1b" not in text
            assert "\nINJECTED" not in text.encode().decode()
    assert accepted


def test_prose_in_an_issue_is_escaped():
    title = issue_text(replace(FINDING, summary="<b>[a](b) @c")).splitlines()[0]
    assert title == r"# \<b\>\[a\](b) `@`c"
    assert markdown("x.__mul__ a_b") == r"x.\_\_mul\_\_ a_b"
