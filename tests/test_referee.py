"""The judge passes what is right, and fails what is wrong by more than rounding."""

from math import inf, nan, prod

import numpy as np
import pytest
from helpers import (
    any_case_but_elementwise,
    correctly_rounded,
    dense,
    entries,
    judge_of,
    scalar,
    sparse,
    verdict_on,
)
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from difffuzz.judge.case_judge import CaseJudge
from difffuzz.model.case import Case
from difffuzz.model.dtypes import cast, numpy_dtype
from difffuzz.model.outcome import Crashed, NonArray, Refused, Returned
from difffuzz.registry import REGISTRY


def symptoms(verdict):
    return [
        (mismatch.key.check, mismatch.key.symptom, mismatch.severity)
        for mismatch in verdict.mismatches
    ]


def steps_up(value, steps, dtype="float32"):
    return (cast(value, dtype).view(f"u{numpy_dtype(dtype).itemsize}") + steps).view(dtype)


@settings(max_examples=400)
@given(any_case_but_elementwise)
@example(Case("corrcoef", (dense([[1, 2], [4, 3]], "bfloat16"),), target="in-place"))
def test_a_correctly_rounded_result_is_never_at_fault(case):
    judge = CaseJudge(REGISTRY.ops[case.op], case)
    assume(prod(judge.shape) <= 64 and case.elements <= 500)
    assert not judge.verdict(judge.op.apis[0], Returned(correctly_rounded(judge))).mismatches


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
    assert not verdict_on(judge_of("matmul", dense(a), dense(b)), "torch", product).mismatches
    assert not verdict_on(judge_of("sum", dense(a)), "torch", total).mismatches


@given(st.lists(st.floats(0.5, 2), min_size=2, max_size=200), st.floats(-30, 30))
def test_a_dropped_term_is_at_fault_at_any_scale(terms, exponent):
    a = np.float32(terms) * np.float32(10**exponent)
    assert verdict_on(judge_of("sum", dense(a)), "torch", a[1:].sum()).mismatches


def test_a_sum_must_do_better_than_one_by_one_but_a_product_need_not():
    a = np.full(2**16, 0.1, np.float32)
    one_by_one = np.cumsum(a)[-1]
    mismatch = verdict_on(judge_of("sum", dense(a)), "torch", one_by_one).mismatches[0]
    assert (mismatch.severity, mismatch.want) == ("precision", "6553.6")
    ones = dense(np.ones_like(a))
    assert not verdict_on(judge_of("matmul", dense(a), ones), "torch", one_by_one).mismatches


def test_addition_is_held_to_the_last_bit():
    judge = judge_of("add", dense([1]), dense([2]))
    assert not verdict_on(judge, "torch", [3]).mismatches
    assert verdict_on(judge, "torch", steps_up([3], 1)).mismatches


@pytest.mark.parametrize(("dtype", "fine", "too_far"), [("float32", 250, 270), ("float16", 4, 12)])
def test_a_function_is_allowed_so_many_ulp(dtype, fine, too_far):
    judge = judge_of("ndtr", dense([0], dtype))
    assert not verdict_on(judge, "torch", steps_up([0.5], fine, dtype)).mismatches
    assert verdict_on(judge, "torch", steps_up([0.5], too_far, dtype)).mismatches


@given(st.integers(262, 5000))
def test_a_snippet_fails_however_narrowly_the_tolerance_is_missed(steps):
    got = steps_up([0.5], steps)
    (mismatch,) = verdict_on(judge_of("ndtr", dense([0])), "torch", got).mismatches
    assert 240 * 2**-24 < mismatch.allowed < got.item() - 0.5
    assert ("slight" in mismatch.key.traits) == (steps < 16 * 256)


def test_an_ill_conditioned_value_gets_a_conditioning_term():
    x = np.float32(np.pi)
    judge = judge_of("sparse_sin", sparse([x]))
    assert not verdict_on(judge, "torch", [0]).mismatches
    assert verdict_on(judge, "torch", [1e-4]).mismatches


@pytest.mark.parametrize(
    "judge",
    [
        judge_of("sparse_sin", sparse([1e20])),
        judge_of("sparse_neg", entries((1,), [[0], [0]], [1, 1e-20])),
        judge_of("hyp2f1", *(dense([x]) for x in (1e30, 1e20, 0.3, 0.6))),
    ],
    ids=["oscillation", "duplicates that round", "out of reach"],
)
def test_undecided_is_never_a_finding(judge):
    verdict = verdict_on(judge, judge.op.apis[-1].library, [7.5])
    assert (verdict.mismatches, verdict.undecided) == ([], {0})


@pytest.mark.parametrize(("gap", "is_decided"), [(3.0, True), (100.0, False)])
def test_an_integral_that_misses_a_second_peak_decides_nothing(gap, is_decided):
    parameters = (dense(x, "float64") for x in (gap, 1.0, 0.5))
    judge = judge_of("mixture_variable_summary", *parameters, quantity="var")
    verdict = verdict_on(judge, "scipy", 1 + gap**2 / 4, "float64")
    assert (verdict.mismatches, bool(verdict.undecided)) == ([], not is_decided)


def test_a_domain_is_that_of_each_librarys_docs():
    judge = judge_of("boxcox1p", dense([-1.0]), dense([2.0]))
    assert [bool(verdict_on(judge, x, [nan]).mismatches) for x in ("jax", "scipy")] == [False, True]


@given(st.floats(2.0**26, 2.0**120, width=32), st.floats(-1, 1), st.sampled_from(["sin", "sinc"]))
def test_no_phase_is_wrong_where_one_ulp_spans_many_waves(x, phase, op):
    got = phase if op == "sin" else phase / np.pi / x
    assert not verdict_on(judge_of(op, dense([x])), "torch", [got]).mismatches


def test_the_referee_gives_up_on_an_array_that_keeps_stalling_it():
    operands = [dense(np.full(200, x)) for x in (1e30, 1e20, 0.3)]
    verdict = verdict_on(
        judge_of("hyp2f1", *operands, dense(np.linspace(0.5, 0.7, 200))), "scipy", np.ones(200)
    )
    assert (verdict.mismatches, len(verdict.undecided)) == ([], 2)


@pytest.mark.parametrize(
    ("judge", "got", "expected"),
    [
        (judge_of("ndtr", dense([-6])), 0, ("value", "inaccurate", "precision")),
        (judge_of("ndtr", dense([1])), 0, ("value", "wrong number", "wrong")),
        (judge_of("ndtr", dense([inf])), nan, ("value", "nan", "wrong")),
        (judge_of("i0", dense([90])), inf, ("value", "inf", "range")),
        (judge_of("softplus", dense([1e30])), nan, ("value", "nan", "range")),
        (judge_of("sin", dense([-0.0])), 0, ("value", "sign of zero", "precision")),
        (judge_of("add", dense([1], "int8"), scalar(1)), 3, ("value", "wrong number", "wrong")),
    ],
)
def test_severity(judge, got, expected):
    assert symptoms(verdict_on(judge, "torch", [got])) == [expected]


def test_each_kind_of_outcome():
    judge = judge_of("add", dense([1]), dense([2]))
    right = np.float32([3])

    def checks(outcome):
        return [
            mismatch.key.check for mismatch in judge.verdict(judge.op.apis[0], outcome).mismatches
        ]

    assert checks(Returned(right, "float32")) == checks(Refused("no")) == []
    assert checks(Returned(right[None])) == ["shape"]
    assert checks(Returned(right, "float64")) == checks(Returned(NonArray("object"))) == ["dtype"]
    assert checks(Returned(right, rewritten={1: right})) == ["mutation"]
    assert checks(Returned(right, rewritten={1: np.float32([2])})) == []
    assert checks(Crashed("hang", "")) == ["crash"]


def test_scipy_sparse_may_widen_a_dtype_but_not_narrow_it():
    judge = judge_of("sparse_mul", sparse([1]), dense([2]))
    assert not verdict_on(judge, "scipy", [2], "float64", promoted="float32").mismatches
    assert verdict_on(judge, "scipy", [2], "float32", promoted="float64").mismatches
    assert verdict_on(judge, "torch", [2], "float64", promoted="float32").mismatches


def test_only_a_zero_leaves_a_scipy_sparse_array_unpromoted():
    for number, is_faulty in [(0.0, False), (2.0, True)]:
        judge = judge_of("sparse_add", sparse([1], "int64"), scalar(number))
        assert (
            bool(verdict_on(judge, "scipy", [1 + number], promoted="float64").mismatches)
            == is_faulty
        )


def test_a_zero_promotes_a_scipy_sparse_product():
    judge = judge_of("sparse_mul", sparse([1], "int64"), scalar(0.0))
    assert verdict_on(judge, "scipy", [0], promoted="float64").mismatches


def test_two_faults_in_one_array_have_two_keys():
    verdict = verdict_on(judge_of("ndtr", dense([-6, 0, 3])), "torch", [0, 0.5, nan])
    assert len({mismatch.key for mismatch in verdict.mismatches}) == 2


@given(st.integers(0, 3999))
def test_sampling_sends_one_bad_element_in_thousands_to_the_referee(position):
    a = np.arange(4000, dtype=np.float32)
    judge, wrong = judge_of("add", dense(a), dense(a)), 2 * a
    wrong[position] += 1
    api = judge.op.apis[0]
    verdict = judge.verdict(api, Returned(wrong), others=[Returned(2 * a)])
    assert [mismatch.at for mismatch in verdict.mismatches] == [(position,)]
    assert len(verdict.refereed) < 300


def test_libraries_that_agree_can_both_be_wrong():
    a = np.arange(4000, dtype=np.float32)
    judge = judge_of("add", dense(a), dense(a))
    assert judge.verdict(judge.op.apis[0], Returned(a), others=[Returned(a)]).mismatches
