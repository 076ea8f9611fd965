"""Derivatives in the real libraries: the programs, the search, and its reports."""

import json
import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import (
    assert_only_the_plant_fails,
    cli,
    dense,
    derivative_of,
    findings_of,
    judge_of,
    scalar,
    slow,
    sparse,
)

from difffuzz.corpus.store import Corpus
from difffuzz.generate.derivatives import direction
from difffuzz.model.derivative import Derivative, nestings
from difffuzz.model.outcome import Refused, Returned
from difffuzz.report.issue import issue_text
from difffuzz.report.snippet import python_snippet

Z = "complex64"
CALLS = {
    "broadcast": judge_of("pow", dense([[1.5], [2.5]]), dense([0.5, 2, -1.25])),
    "complex": judge_of("div", dense([1 + 2j, 3 - 1j], Z), dense([2j, 1 - 3j], Z)),
    "complex to real": judge_of("abs", dense([3 + 4j, -1 + 1j], Z)),
    "mixed dtypes": judge_of("div", dense([1 + 1j, 2j], Z), dense([2, 3], "float32")),
    "a number": judge_of("pow", dense([0.5, 2], "float16"), scalar(2.5)),
    "along an axis": judge_of("log_softmax", dense([[1, 2, 0, 1, 0.5], [0, 1, 1, 2, 3]]), axis=1),
    "product": judge_of("matmul", dense([[1, 2], [3, 4], [5, 7]]), dense([[2, 1], [0.5, 3]])),
    "sparse": judge_of("sparse_matmul", sparse([[0, 2], [3, 5]]), dense([[1, 2], [3, 4]])),
}


@pytest.mark.parametrize("library", ["torch", "jax"])
@pytest.mark.parametrize("call", CALLS)
def test_each_nesting_is_judged_right_and_wrong_once_spoilt(call, library, pool):
    backend, plain, source = pool.get(library), CALLS[call], random.Random(1)
    api = backend.apis(plain.op, plain.case)[0]
    first, last = plain.case.variables[0], plain.case.variables[-1]
    ways = [(modes, [place]) for modes in nestings(1) for place in {first, last}]
    for modes, places in ways + [(modes, [first, last]) for modes in nestings(2)]:
        taken = [Derivative(*x, direction(source)) for x in zip(modes, places, strict=True)]
        judge = plain.of(replace(plain.case, derivatives=tuple(taken)))
        outcome = backend.run(api, judge.case)
        if (library, call) == ("torch", "sparse") and "forward" in modes:
            continue  # torch.func has no sparse tensors
        assert isinstance(outcome, Returned), (modes, outcome)
        verdict = judge.verdict(api, outcome)
        assert verdict.refereed
        assert not verdict.mismatches, modes
        spoilt = (outcome.result * 1.25 + 1).astype(outcome.result.dtype)
        assert judge.verdict(api, replace(outcome, result=spoilt)).mismatches, modes


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_an_op_that_torch_marks_as_having_no_derivative_is_refused(mode, pool):
    judge = derivative_of(judge_of("bessel_j0", dense([1])), mode=mode)
    assert isinstance(pool.get("torch").run(judge.op.apis[0], judge.case), Refused)


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_conversion_may_mask_the_gradient_at_a_zero(library, pool):
    backend, judge = pool.get(library), derivative_of(judge_of("sparse_convert", dense([0, 2])))
    api = backend.apis(judge.op, judge.case)[0]
    outcome = backend.run(api, judge.case)
    assert not judge.verdict(api, outcome).mismatches
    assert judge.verdict(api, replace(outcome, result=np.float32([1, 0]))).mismatches
    assert judge.verdict(api, replace(outcome, result=np.float32([3, 1]))).mismatches


PLANTS = [
    slow("softplus_from_its_result", "softplus", 1, "reverse", "is 0.0 where"),
    slow("gradient_slightly_off", "cos", 1, "reverse", "(float32), in reverse mode"),
    slow("cotangent_ignored", "sin", 1, "reverse", "the cotangent is not all ones"),
    ("tangent_negated", "cosh", 1, "forward", "in forward mode"),
    ("no_curvature", "sinh", 2, "reverse-over-reverse", "second derivative"),
]


@pytest.fixture(scope="module")
def planted_run(tmp_path_factory):
    """The folder and the findings of a run on an op with a plant."""

    @cache
    def run(plant, op):
        folder = tmp_path_factory.mktemp("corpus")
        flags = f"--op {op} --backend torch --check gradient --dtype float32 --cases 6 --seed 1"
        return folder, findings_of(folder, flags, plant)

    return run


@pytest.mark.parametrize(("plant", "op", "order", "mode", "says"), PLANTS)
def test_a_planted_gradient(planted_run, plant, op, order, mode, says):
    folder, findings = planted_run(plant, op)
    finding = next(each for each in findings if each["op"] == op and says in each["summary"])
    assert (finding["check"], finding["order"], finding["mode"]) == ("gradient", order, mode)
    assert (finding["library"], finding["elements"], finding["wrt"][0]) == ("torch", 1, "a")
    assert len(python_snippet(Corpus(folder).find(finding["id"])).splitlines()) <= 15
    assert_only_the_plant_fails(folder, finding["id"], plant)


def test_a_gradient_finding_replays_and_is_written_up_with_its_mode(planted_run):
    folder, findings = planted_run("tangent_negated", "cosh")
    finding = next(each for each in findings if each["op"] == "cosh")
    assert finding["modes"] == ["forward"]
    assert "Modes: forward" in issue_text(Corpus(folder).find(finding["id"]))
    for plant, state in [("tangent_negated", "still-fails"), ("", "fixed")]:
        done = cli("replay", finding["id"], "--json", "--corpus", folder, plant=plant)
        (entry,) = json.loads(done.stdout)["entries"]
        assert (entry["state"], entry["order"], entry["mode"]) == (state, 1, "forward")


@pytest.mark.parametrize("cases", [6, slow(30)])
def test_a_wrong_value_is_one_entry_though_its_derivatives_follow_it(tmp_path, cases):
    flags = f"--op sin --backend torch --dtype float32 --cases {cases} --seed 1"
    assert {each["check"] for each in findings_of(tmp_path, flags, "sin_doubled")} == {"value"}


def test_check_value_leaves_gradients_alone(tmp_path):
    flags = "--op sin --backend torch --dtype float32 --cases 10 --seed 1"
    assert findings_of(tmp_path, f"{flags} --check value", "cotangent_ignored") == []
    assert findings_of(tmp_path, flags, "cotangent_ignored")


@pytest.mark.parametrize("flags", ["--op lt", "--op exp --backend numpy", "--op abs --dtype int8"])
def test_asking_for_a_gradient_that_nothing_has_is_bad_input(flags, tmp_path):
    done = cli("run", "--check", "gradient", "--corpus", tmp_path, *flags.split())
    assert done.returncode == 2
    assert "there is no gradient of" in done.stderr


def test_explain_rules_on_each_mode_and_order():
    done = cli("explain", "expm1", "-20", "--dtype", "float32", "--backend", "torch", "--json")
    derivatives = json.loads(done.stdout)["derivatives"]
    assert [(x["order"], x["mode"], x["answers"][0]["verdict"]) for x in derivatives[:3]] == [
        (1, "reverse", "wrong"),
        (1, "forward", "wrong"),
        (2, "reverse-over-reverse", "undecided"),
    ]
    assert len(derivatives) == 6
    assert float(derivatives[0]["truth"]) == pytest.approx(2.061153622438558e-09)
    shown = cli("explain", "abs", "0", "--check", "gradient", "--backend", "torch").stdout
    assert shown.startswith("gradient of abs(0.0) in float64\n  truth      a kink")
