"""Each job once, on whatever releases are installed. `tox -e oldest,newest` runs this file."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
OPS = "sparse_mul sparse_matmul ndtr gcd expn softmax cumsum sort take svd fft conv2d interp"


def document(*arguments, cwd):
    command = [sys.executable, "-m", "difffuzz", arguments[0], "--json", *map(str, arguments[1:])]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert (done.returncode in (0, 1), done.stderr) == (True, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    folder, ops = tmp_path_factory.mktemp("campaign"), (f"--op={op}" for op in OPS.split())
    return folder, document("run", *ops, "--seconds", 90, "--seed", 1, cwd=folder)


def test_every_library_is_judged_and_few_calls_are_refused(campaign):
    folder, run = campaign
    _, *rows = (
        line.split("\t") for line in (folder / "corpus/.tried.tsv").read_text().splitlines()
    )
    right = {(library, check) for _, library, _, check, count, *_ in rows if int(count)}
    assert {library for library, check in right if check == "value"} == {
        "torch",
        "jax",
        "numpy",
        "scipy",
    }
    assert {library for library, check in right if check == "gradient"} == {"torch", "jax"}
    assert run["refused"] < sum(int(row[4]) for row in rows)


def test_each_finding_s_snippet_fails_on_its_own(campaign):
    folder, run = campaign
    assert run["findings"]
    for finding in run["findings"]:
        command = [sys.executable, "-m", "difffuzz", "snippet", finding["id"]]
        script = subprocess.check_output(command, cwd=folder, text=True)
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert "AssertionError" in done.stderr, finding["summary"]


def test_check_finds_a_wrong_gradient(tmp_path):
    function = EXAMPLES / "custom_backward.py:SmallLoss"
    result = document("check", function, "--arg", "float32[n]", "--seed", 1, cwd=tmp_path)
    assert "gradient" in [finding["check"] for finding in result["findings"]]


def test_audit_judges_a_script_s_calls_in_each_library(tmp_path):
    lines = [
        "import jax.numpy as jnp, numpy, scipy.special, torch",
        "scipy.special.erf(numpy.asarray([1.0, 2.0]))",
    ]
    lines += [f"{module}.exp({module}.asarray([1.0, 2.0]))" for module in ("jnp", "numpy", "torch")]
    (tmp_path / "script.py").write_text("\n".join(lines))
    audit = document("audit", "script.py", cwd=tmp_path)
    assert (audit["judged"] >= 4, audit["unjudged"], audit["findings"]) == (True, [], [])
