"""`difffuzz run --op sparse_mul`, on the real libraries."""

import json

import pytest
from helpers import BROADCAST_BUG, cli, difffuzz, fails_by_assertion, findings_of, run_script, slow

FLAGS = "--op sparse_mul --check value --backend torch --cases 300"


@pytest.mark.parametrize("seed", [1, slow(2)])
def test_the_broadcast_bug_is_one_entry_with_one_id(tmp_path, seed):
    findings = findings_of(tmp_path, f"{FLAGS} --seed {seed}")
    (bug,) = [each for each in findings if "is broadcast" in each["summary"]]
    expected = {
        "id": BROADCAST_BUG,
        "op": "sparse_mul",
        "library": "torch",
        "backend": "torch",
        "api": "torch.mul",
        "check": "value",
        "severity": "wrong",
        "dtype": "float32",
        "sparse": True,
        "elements": 3,
        "got": 0.0,
        "want": 3.0,
        "new": True,
    }
    assert {key: bug[key] for key in expected} == expected


@pytest.mark.slow
def test_a_user_runs_it_twice_and_follows_the_advice(tmp_path):
    first = difffuzz("run", *FLAGS.split(), "--seed", 4, cwd=tmp_path)
    assert first.returncode == 0
    assert "a = torch.tensor([1.0]).to_sparse()\n    b = torch.tensor([2.0, 3.0])" in first.stdout
    assert "needs    the sparse operand is broadcast" in first.stdout
    assert "\x1b" not in first.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]

    advice = first.stdout.partition("Next: difffuzz ")[2].splitlines()[0].split()
    assert fails_by_assertion(run_script(cli(*advice, cwd=tmp_path).stdout))

    again = cli("run", *FLAGS.split(), "--seed", 5, "--json", "--fail-on", "any", cwd=tmp_path)
    news = {each["id"]: each["new"] for each in json.loads(again.stdout)["findings"]}
    assert (again.returncode, news[BROADCAST_BUG]) == (1, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "plant"),
    [("--op ndtr --backend numpy", "long_tail_lost"), slow("--op ndtr --backend torch", "")],
)
def test_jobs_share_the_cases_and_the_corpus(tmp_path, flags, plant):
    flags += " --op neg --check value --dtype float32 --cases 81 --seed 1"
    flags = f"{flags} --jobs 2 --json --fail-on new".split()
    first, second = (cli("run", *flags, cwd=tmp_path, plant=plant) for _ in range(2))
    assert (first.returncode, second.returncode) == (1, 0)
    document = json.loads(first.stdout)
    assert document["cases"] == 81
    assert document["values"] >= document["refereed"] > document["undecided"]
    assert len(document["findings"]) == len(list(tmp_path.glob("corpus/*.json"))) == 1


def test_a_fault_of_the_dense_op_is_not_put_down_to_sparsity(tmp_path):
    (finding,) = findings_of(
        tmp_path, "--op sparse_sign --check value --backend torch --cases 200 --seed 1"
    )
    assert finding["needs"] == [
        "an input is NaN",
        "no sparse layout, as dense operands show it too",
    ]


def test_the_finding_is_in_the_dtype_that_was_asked_for(tmp_path):
    findings = findings_of(tmp_path, f"{FLAGS} --seed 1 --dtype int16")
    assert {each["id"]: each["dtype"] for each in findings}[BROADCAST_BUG] == "int16"
