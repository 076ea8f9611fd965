"""Other ways to run one library: compilers, scalar kernels, and a stand-in for a GPU."""

import json

import numpy as np
import pytest
from helpers import (
    cli,
    dense,
    derivative_of,
    document,
    fails_by_assertion,
    findings_of,
    judge_of,
    run_script,
    slow,
    snippet_of,
)

from difffuzz.backends.pool import Pool
from difffuzz.execute.implementation import Implementation
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.outcome import Refused, Returned
from difffuzz.registry import REGISTRY

FEW = "--check value --dtype float32 --cases 6 --seed 1"


def examine(backend, judge):
    return Implementation(backend, backend.apis(judge.op, judge.case)[0]).examine(judge)


def seen_on(folder, id):
    return [each["backend"] for each in json.loads((folder / f"{id}.json").read_text())["seen"]]


@pytest.mark.parametrize(
    ("op", "backend", "plant"),
    [
        ("atan", "torch:scalar", "scalar_kernels_halve"),
        slow("atan", "torch:cuda", "pretend_gpu"),
        slow("tanh", "jax:jit", "traced_tanh_halved"),
    ],
)
def test_a_fault_of_a_variant_alone_says_so_and_replays_there(
    op, backend, plant, tmp_path, monkeypatch
):
    if plant == "pretend_gpu":
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    findings = findings_of(tmp_path, f"--op {op} --backend {backend} {FEW}", plant)
    (finding, *_) = [each for each in findings if each["severity"] == "wrong"]
    assert finding["backend"] == backend
    assert " when it " in finding["summary"]
    assert {"wrong", "right"} <= {each["ruling"] for each in finding["answers"]}
    (entry,) = document("replay", finding["id"], "--corpus", tmp_path, plant=plant)["entries"]
    assert (entry["state"], entry["backend"]) == ("still-fails", backend)
    if backend != "torch:scalar":  # its plant imports torch before the snippet can choose kernels
        assert fails_by_assertion(run_script(snippet_of(finding["id"], tmp_path), plant))


def test_a_fault_that_the_plain_backend_shares_is_one_entry(tmp_path):
    flags = f"--op atan {FEW} --backend"
    plain = findings_of(tmp_path / "plain", f"{flags} torch", "atan_halved")
    variant = findings_of(tmp_path / "variant", f"{flags} torch:scalar", "atan_halved")
    assert plain
    assert {each["id"] for each in variant} == {each["id"] for each in plain}
    assert seen_on(tmp_path / "variant", plain[0]["id"]) == ["torch", "torch:scalar"]

    again = findings_of(tmp_path / "plain", f"{flags} torch:scalar", "atan_halved")
    assert not any(each["new"] for each in again)
    assert seen_on(tmp_path / "plain", plain[0]["id"]) == ["torch", "torch:scalar"]


def test_scalar_kernels_are_really_chosen():
    (backend,) = document("doctor", "--backend", "torch:scalar")["backends"]
    assert backend["vectors"] in ("DEFAULT", "NO AVX")


@pytest.mark.parametrize("name", [slow("torch:compile"), "jax:jit"])
def test_a_compiler_takes_more_shapes_than_it_would_cache_and_derivatives_too(name):
    with Pool([name]) as pool:
        judges = [judge_of("square", dense(np.arange(length) + 2)) for length in range(1, 11)]
        for judge in [*judges, derivative_of(judges[2]), derivative_of(judges[2], 2, "forward")]:
            outcome, verdict = examine(pool.get(name), judge)
            assert isinstance(outcome, Returned), outcome
            assert verdict.refereed
            assert not verdict.mismatches


@pytest.mark.slow
@pytest.mark.parametrize("target", ["in-place", "out", "out-is-b"])
def test_a_compiler_takes_a_call_that_writes(pool, target):
    case = Case("add", (dense([1, 2]), dense([3, 5])), target=target)
    outcome, verdict = examine(pool.get("torch:compile"), CaseJudge(REGISTRY.ops["add"], case))
    assert outcome.result.tolist() == [4, 7]
    assert verdict.ruling == "right"


@pytest.mark.slow
def test_a_call_that_was_not_compiled_is_not_judged(planted_pool):
    backend = planted_pool("compiler_gives_up").get("torch:compile")
    outcome, _ = examine(backend, judge_of("square", dense([2])))
    assert isinstance(outcome, Refused)
    assert "eagerly" in outcome.message


def test_a_compiler_that_is_turned_off_does_not_pass_for_one(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    done = cli("doctor", "--backend", "torch:compile")
    assert done.returncode == 3
    assert "torch:compile does not work here" in done.stdout
