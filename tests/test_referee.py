"""The judge passes what is right, and fails what is wrong by more than rounding."""

from math import inf, nan, prod

import numpy as np
import pytest
from helpers import (
    any_case_but_elementwise,
    correctly_rounded,
    dense,
    entries,
    scalar,
    sparse,
    trial_of,
    verdict_on,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from difffuzz.judge.trial import Trial
from difffuzz.model.dtypes import cast, numpy_dtype
from difffuzz.model.outcome import Crashed, Foreign, Refused, Returned
from difffuzz.ops import CATALOGUE


def symptoms(verdict):
    return [(fault.key.check, fault.key.symptom, fault.severity) for fault in verdict.faults]


def steps_up(value, steps, dtype="float32"):
    return (cast(value, dtype).view(f"u{numpy_dtype(dtype).itemsize}") + steps).view(dtype)


@settings(max_examples=400)
@given(any_case_but_elementwise)
def test_a_correctly_rounded_result_is_never_at_fault(case):
    trial = Trial(CATALOGUE[case.op], case)
    assume(prod(trial.shape) <= 64 and case.elements <= 500)
    assert not trial.judge(trial.op.apis[0], Returned(correctly_rounded(trial))).faults


@given(
    st.lists(st.floats(width=32, allow_nan=True), min_size=1, max_size=12),
    st.lists(st.floats(width=32, allow_nan=True), min_size=12, max_size=12),
    st.randoms(use_true_random=False),
)
def test_float_arithmetic_in_any_order_is_never_at_fault(row, column, source):
    a, b = np.float32(row), np.float32(column[: len(row)])
    order = source.sample(range(len(row)), len(row))
    with np.errstate(all="ignore"):
        product, total = (sum(terms[order], np.float32(0)) for terms in (a * b, a))
    assert not verdict_on(trial_of("matmul", dense(a), dense(b)), "torch", product).faults
    assert not verdict_on(trial_of("sum", dense(a)), "torch", total).faults


@given(st.lists(st.floats(0.5, 2), min_size=2, max_size=200), st.floats(-30, 30))
def test_a_dropped_term_is_at_fault_at_any_scale(terms, exponent):
    a = np.float32(terms) * np.float32(10**exponent)
    assert verdict_on(trial_of("sum", dense(a)), "torch", a[1:].sum()).faults


def test_a_sum_must_do_better_than_one_by_one_but_a_product_need_not():
    a = np.full(2**16, 0.1, np.float32)
    one_by_one = np.cumsum(a)[-1]
    fault = verdict_on(trial_of("sum", dense(a)), "torch", one_by_one).faults[0]
    assert (fault.severity, fault.want) == ("precision", "6553.6")
    ones = dense(np.ones_like(a))
    assert not verdict_on(trial_of("matmul", dense(a), ones), "torch", one_by_one).faults


def test_addition_is_held_to_the_last_bit():
    trial = trial_of("add", dense([1]), dense([2]))
    assert not verdict_on(trial, "torch", [3]).faults
    assert verdict_on(trial, "torch", steps_up([3], 1)).faults


@pytest.mark.parametrize(("dtype", "fine", "too_far"), [("float32", 250, 270), ("float16", 4, 12)])
def test_a_function_is_allowed_so_many_ulp(dtype, fine, too_far):
    trial = trial_of("ndtr", dense([0], dtype))
    assert not verdict_on(trial, "torch", steps_up([0.5], fine, dtype)).faults
    assert verdict_on(trial, "torch", steps_up([0.5], too_far, dtype)).faults


@given(st.integers(262, 5000))
def test_a_snippet_fails_however_narrowly_the_allowance_is_missed(steps):
    got = steps_up([0.5], steps)
    (fault,) = verdict_on(trial_of("ndtr", dense([0])), "torch", got).faults
    assert 240 * 2**-24 < fault.allowed < got.item() - 0.5
    assert ("slight" in fault.key.traits) == (steps < 16 * 256)


def test_an_ill_conditioned_value_gets_the_slack_of_its_input():
    x = np.float32(np.pi)
    trial = trial_of("sparse_sin", sparse([x]))
    assert not verdict_on(trial, "torch", [0]).faults
    assert verdict_on(trial, "torch", [1e-4]).faults


@pytest.mark.parametrize(
    "trial",
    [
        trial_of("sparse_sin", sparse([1e20])),
        trial_of("sparse_neg", entries((1,), [[0], [0]], [1, 1e-20])),
        trial_of("hyp2f1", *(dense([x]) for x in (1e30, 1e20, 0.3, 0.6))),
    ],
    ids=["oscillation", "duplicates that round", "out of reach"],
)
def test_undecided_is_never_a_finding(trial):
    verdict = verdict_on(trial, trial.op.apis[-1].library, [7.5])
    assert (verdict.faults, verdict.undecided) == ([], {0})


@given(st.floats(2.0**26, 2.0**120, width=32), st.floats(-1, 1), st.sampled_from(["sin", "sinc"]))
def test_no_phase_is_wrong_where_one_ulp_spans_many_waves(x, phase, op):
    got = phase if op == "sin" else phase / np.pi / x
    assert not verdict_on(trial_of(op, dense([x])), "torch", [got]).faults


def test_the_referee_gives_up_on_an_array_that_keeps_stalling_it():
    operands = [dense(np.full(200, x)) for x in (1e30, 1e20, 0.3)]
    verdict = verdict_on(
        trial_of("hyp2f1", *operands, dense(np.linspace(0.5, 0.7, 200))), "scipy", np.ones(200)
    )
    assert (verdict.faults, len(verdict.undecided)) == ([], 2)


@pytest.mark.parametrize(
    ("trial", "got", "expected"),
    [
        (trial_of("ndtr", dense([-6])), 0, ("value", "inaccurate", "precision")),
        (trial_of("ndtr", dense([1])), 0, ("value", "wrong number", "wrong")),
        (trial_of("ndtr", dense([inf])), nan, ("value", "nan", "wrong")),
        (trial_of("i0", dense([90])), inf, ("value", "inf", "range")),
        (trial_of("softplus", dense([1e30])), nan, ("value", "nan", "range")),
        (trial_of("sin", dense([-0.0])), 0, ("value", "sign of zero", "precision")),
        (trial_of("add", dense([1], "int8"), scalar(1)), 3, ("value", "wrong number", "wrong")),
    ],
)
def test_severity(trial, got, expected):
    assert symptoms(verdict_on(trial, "torch", [got])) == [expected]


def test_each_kind_of_outcome():
    trial = trial_of("add", dense([1]), dense([2]))
    right = np.float32([3])

    def checks(outcome):
        return [fault.key.check for fault in trial.judge(trial.op.apis[0], outcome).faults]

    assert checks(Returned(right, "float32")) == checks(Refused("no")) == []
    assert checks(Returned(right[None])) == ["shape"]
    assert checks(Returned(right, "float64")) == checks(Returned(Foreign("object"))) == ["dtype"]
    assert checks(Returned(right, rewritten={1: right})) == ["mutation"]
    assert checks(Returned(right, rewritten={1: np.float32([2])})) == []
    assert checks(Crashed("hang", "")) == ["crash"]


def test_scipy_sparse_may_widen_a_dtype_but_not_narrow_it():
    trial = trial_of("sparse_mul", sparse([1]), dense([2]))
    assert not verdict_on(trial, "scipy", [2], "float64", promoted="float32").faults
    assert verdict_on(trial, "scipy", [2], "float32", promoted="float64").faults
    assert verdict_on(trial, "torch", [2], "float64", promoted="float32").faults


def test_only_a_zero_leaves_a_scipy_sparse_array_unpromoted():
    for number, is_faulty in [(0.0, False), (2.0, True)]:
        trial = trial_of("sparse_add", sparse([1], "int64"), scalar(number))
        assert (
            bool(verdict_on(trial, "scipy", [1 + number], promoted="float64").faults) == is_faulty
        )


def test_a_zero_promotes_a_scipy_sparse_product():
    trial = trial_of("sparse_mul", sparse([1], "int64"), scalar(0.0))
    assert verdict_on(trial, "scipy", [0], promoted="float64").faults


def test_two_faults_in_one_array_have_two_keys():
    verdict = verdict_on(trial_of("ndtr", dense([-6, 0, 3])), "torch", [0, 0.5, nan])
    assert len({fault.key for fault in verdict.faults}) == 2


@given(st.integers(0, 3999))
def test_the_screen_sends_one_bad_element_in_thousands_to_the_referee(position):
    a = np.arange(4000, dtype=np.float32)
    trial, wrong = trial_of("add", dense(a), dense(a)), 2 * a
    wrong[position] += 1
    api = trial.op.apis[0]
    verdict = trial.judge(api, Returned(wrong), others=[Returned(2 * a)])
    assert [fault.at for fault in verdict.faults] == [(position,)]
    assert len(verdict.refereed) < 300


def test_libraries_that_agree_can_both_be_wrong():
    a = np.arange(4000, dtype=np.float32)
    trial = trial_of("add", dense(a), dense(a))
    assert trial.judge(trial.op.apis[0], Returned(a), others=[Returned(a)]).faults
