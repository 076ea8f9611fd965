"""Ops with no formula, and the oracles that judge them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    assert_only_the_plant_fails,
    cli,
    dense,
    derivative_of,
    findings_of,
    judge_of,
    mostly_slow,
)
from real_libraries import MISSPELT, assert_no_new_alarm, small_judges, spoilt

from difffuzz.generate.derivatives import first_order
from difffuzz.generate.draw import examples
from difffuzz.generate.scope import Scope
from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Dense, Index
from difffuzz.model.derivative import Derivative
from difffuzz.model.dtypes import FLOATS, cast
from difffuzz.model.outcome import Refused, Returned
from difffuzz.oracles.finite_differences import FiniteDifferences
from difffuzz.oracles.wider import Wider
from difffuzz.registry import REGISTRY


def verdict_of(pool, backend, judge, spoil=None):
    backend = pool.get(backend)
    api = backend.apis(judge.op, judge.case)[0]
    outcome = backend.run(api, judge.case)
    assert isinstance(outcome, Returned), outcome
    if spoil:
        outcome = replace(outcome, result=cast(spoil(outcome.result), outcome.dtype))
    return judge.verdict(api, outcome, backend)


def oracles_blaming(verdict):
    return {(each.oracle, each.oracle_name) for each in verdict.mismatches}


def judged_by(oracle, judge):
    return CaseJudge(judge.op, judge.case, oracles=[oracle])


INTERP = judge_of("interp", dense([0.5, 1.25]), dense([0, 1, 2]), dense([3, 5, 9]))
UNWRAP = judge_of("unwrap", dense([0.5, 7, 14]))
TABLE = dense([[1, 2], [3, 5]], "float64")
BAGS = judge_of("embedding_bag", TABLE, Index(np.array([[0, 1]])), mode="mean")
SINE, NARROW_SINE = (judge_of("sin", dense([0.3, 2], x)) for x in ("float64", "float32"))
THIRD_DERIVATIVE = derivative_of(SINE, 3)


@pytest.mark.parametrize(
    ("backend", "judge", "kind", "name"),
    [
        ("numpy", INTERP, "reference", "its definition"),
        ("jax", UNWRAP, "peer", "numpy.unwrap"),
        ("numpy", UNWRAP, "wider", "the same call in float64"),
        ("torch", BAGS, "relation", "a lookup and then a reduction"),
        ("torch", derivative_of(BAGS), "relation", "a finite difference"),
        ("torch", THIRD_DERIVATIVE, "relation", "a finite difference"),
        ("torch", SINE, "exact", ""),
        ("torch", judged_by(Wider(), NARROW_SINE), "wider", "the same call in float64"),
        (
            "torch",
            judged_by(FiniteDifferences(), derivative_of(SINE, mode="forward")),
            "relation",
            "a finite difference",
        ),
    ],
    ids=lambda value: value.op.name if isinstance(value, CaseJudge) else value,
)
def test_each_passes_a_sound_result_and_blames_a_spoilt_one(pool, backend, judge, kind, name):
    sound = verdict_of(pool, backend, judge)
    assert not sound.mismatches
    assert len(sound.decided) == np.prod(judge.shape)
    assert oracles_blaming(verdict_of(pool, backend, judge, lambda x: x * 1.01)) == {(kind, name)}


def is_held_to_an_oracle(judge, backend, api):
    outcome = backend.run(api, judge.case)
    assert not (isinstance(outcome, Refused) and MISSPELT.search(outcome.message)), outcome
    verdict = judge.verdict(api, outcome, backend)
    assert_no_new_alarm(judge, backend, verdict)
    if not (isinstance(outcome, Returned) and verdict.decided) or verdict.mismatches:
        return False
    return bool(judge.verdict(api, spoilt(outcome), backend).mismatches)


# Their CDFs are mostly out of the referee's reach, so a run counts their calls as unjudged.
SLOW_CDFS = ("skewnorm_sample", "betanbinom_sample")
ESTIMATED = [op for op in REGISTRY.ops.values() if not op.has_exact() and op.name not in SLOW_CDFS]


@pytest.mark.parametrize("op", mostly_slow(ESTIMATED, 12))
def test_each_api_of_an_op_with_no_formula_is_judged_right_and_caught_once_spoilt(op, pool):
    peers = {each.name for each in op.oracles if each.kind == "peer"}
    for backend in pool.ready(pytest.fail):
        for api in (x for x in backend.apis(op) if x.name not in peers):
            taken = (x for x in small_judges(op) if api in backend.apis(op, x.case))
            assert any(is_held_to_an_oracle(x, backend, api) for x in taken), api.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "backend", "count"), [("interp", "numpy", 60), ("embedding_bag", "torch", 60)]
)
def test_drawn_cases_and_their_gradients_raise_no_alarm(pool, op, backend, count):
    op, backend, decided = REGISTRY.ops[op], pool.get(backend), 0
    for turn, call in enumerate(examples(op.cases(Scope(FLOATS, (), is_small=True)), count, 0)):
        plain = call.as_plain_call
        for case in [call, *(first_order(plain, turn) if backend.dialect.transforms else ())]:
            for api in backend.apis(op, case):
                verdict = CaseJudge(op, case).verdict(api, backend.run(api, case), backend)
                assert not verdict.mismatches, case
                decided += bool(verdict.decided)
    assert decided > count / 3


def test_differences_move_one_element_of_an_operand_that_shares_its_memory(pool):
    table = Dense(cast([[1, 1]], "float32"), "expanded-last")
    judge = judge_of("embedding_bag", table, Index(np.array([[0]])), mode="mean")
    verdict = verdict_of(pool, "torch", derivative_of(judge))
    assert (verdict.mismatches, verdict.decided) == ([], {0, 1})


@pytest.mark.parametrize(
    "judge",
    [
        derivative_of(judge_of("unwrap", dense([1, 1000], "bfloat16"), period=4.0)),
        derivative_of(judge_of("unwrap", dense([1e-3, 6.001]), period=4.0)),
        derivative_of(judge_of("unwrap", dense([[2, 1e16], [1, 1]])), mode="forward"),
    ],
    ids=["rounded onto a jump", "in float32", "no one step suits all"],
)
def test_what_rounding_may_explain_is_no_finding(pool, judge):
    assert not verdict_of(pool, "jax", judge).mismatches


@pytest.mark.parametrize("phases", [[1000, 1e16], [1, 2147469200, 4]])
def test_steps_that_cancel_inside_an_op_are_rounding_too(pool, phases):
    verdict = verdict_of(pool, "numpy", judge_of("unwrap", dense(phases), period=360.0))
    assert not verdict.mismatches
    assert len(phases) - 1 in verdict.inconclusive


def test_at_a_kink_differences_say_nothing(pool):
    judge = judged_by(FiniteDifferences(), derivative_of(judge_of("abs", dense([0, 1], "float64"))))
    verdict = verdict_of(pool, "torch", judge, lambda x: np.add(x, [0.5, 0]))
    assert (verdict.mismatches, verdict.inconclusive, verdict.decided) == ([], {0}, {1})


def test_an_empty_operand_has_no_differences(pool):
    empty = judge_of("interp", dense([]), dense([0, 1]), dense([3, 5]))
    assert not verdict_of(pool, "jax", derivative_of(empty, wrt=2)).mismatches


def test_an_ill_conditioned_result_is_inconclusive_and_not_right(pool):
    steep = judge_of("interp", dense([1]), dense([1 - 1e-7, 1 + 1e-7]), dense([-1, 2]))
    verdict = verdict_of(pool, "numpy", steep, lambda x: x + 0.3)
    assert (verdict.mismatches, verdict.inconclusive, verdict.is_judged) == ([], {0}, False)


@pytest.mark.parametrize(
    ("op", "backend", "oracle"),
    [
        ("interp", "numpy", "reference"),
        ("unwrap", "jax", "peer"),
        ("embedding_bag", "torch", "relation"),
    ],
)
def test_a_planted_fault_is_found_shrunk_saved_and_replayed(tmp_path, op, backend, oracle):
    plant = f"{op}_off_by_a_tenth"
    flags = f"--op {op} --backend {backend} --dtype float32 --check value --cases 3 --seed 1"
    finding, *_ = findings_of(tmp_path, flags, plant)
    assert finding["oracle"] == oracle
    entry = json.loads((tmp_path / f"{finding['id']}.json").read_text())
    assert (entry["format"], entry["difffuzz"]["oracle"]) == (2, oracle)
    assert all(np.prod(operand["shape"]) <= 2 for operand in entry["case"]["operands"])
    for planted, state in [(plant, "still-fails"), ("", "fixed")]:
        replayed = cli("replay", finding["id"], "--corpus", tmp_path, "--json", plant=planted)
        assert json.loads(replayed.stdout)["entries"][0]["state"] == state
    assert_only_the_plant_fails(tmp_path, finding["id"], plant)

    # A peer cannot say who is wrong, so it fails nobody's build.
    again = cli("run", *flags.split(), "--fail-on", "any", "--corpus", tmp_path, plant=plant)
    assert again.returncode == (oracle != "peer")


@pytest.mark.parametrize(("got", "ruling"), [(1e-7, "undecided"), (0.5, "wrong")])
def test_a_derivative_whose_terms_cancel_may_keep_their_rounding(pool, got, ruling):
    flat = judged_by(Wider(), derivative_of(judge_of("softmax", dense([1, 2, 4]), axis=0)))
    assert verdict_of(pool, "torch", flat, lambda x: x * 0 + got).ruling == ruling


def test_float64_is_no_judge_where_it_too_has_cancelled_to_its_rounding(pool):
    verdict = verdict_of(pool, "numpy", judge_of("unwrap", dense([30000, 1e19])))
    assert (verdict.mismatches, verdict.inconclusive) == ([], {1})


def test_zero_is_right_for_a_derivative_that_its_dtype_cannot_hold(pool):
    judge = judge_of("logsumexp", dense([179, 74]), axis=0)
    derivatives = tuple(Derivative("reverse", 0, each) for each in [(1,), (1, 2), (1,)])
    third = judge.of(replace(judge.case, derivatives=derivatives))
    assert not verdict_of(pool, "torch", third).mismatches


def test_a_real_signal_has_nothing_below_a_band_from_zero(pool):
    verdict = verdict_of(pool, "numpy", judge_of("envelope", dense([1, 2]), low=0))
    assert verdict.ruling == "right"
