"""Differences that have been reported as bugs and are not, handed straight to the judge."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from helpers import dense, derivative_of, judge_of, sparse

from difffuzz.model.case import Index
from difffuzz.model.errors import InvalidCase
from difffuzz.model.outcome import Returned

SYMMETRIC = np.random.default_rng(0).standard_normal((6, 3, 3))
SYMMETRIC += SYMMETRIC.mT.copy()
TENTHS = dense(np.full((300_000, 2), 0.1))

JUDGES = {
    "the lower of two middles": judge_of("lower_median", dense([1, 4, 6, 9])),
    "the mean of two middles": judge_of("median", dense([1, 4, 6, 9])),
    "variance over n - 1": judge_of("var", dense([1, 4, 7], "float64"), ddof=1),
    "variance over n": judge_of("var", dense([1, 4, 7], "float64"), ddof=0),
    "NaN to an integer": judge_of("astype", dense([nan, inf]), dtype="int32"),
    "a float out of an integer's range": judge_of("astype", dense([-3, 300]), dtype="uint8"),
    "the order of ties": judge_of("topk_indices", dense([5, 5, 1, 5, 5, 2]), k=2, axis=0),
    "an eigenvector's sign": judge_of("eigh", dense(SYMMETRIC, "float64"), invariant="product"),
    "sparse softmax": judge_of("sparse_softmax", sparse([[1, 0, 1]]), axis=1),
    "a sum of narrow integers": judge_of("sum", dense([1, 1, 1], "int32")),
    "an integer to a negative power": judge_of("pow", dense([4], "int64"), dense([-1], "int64")),
    "a subnormal compared": judge_of("gt", dense([3e-41]), dense([0])),
    "a complex gradient": derivative_of(judge_of("abs", dense([5 - 12j], "complex128"))),
    "std of equal numbers": derivative_of(judge_of("std", dense([2.5] * 3, "float64"), ddof=0)),
    "abs at zero": derivative_of(judge_of("abs", dense([0], "float64"))),
    "an unstored zero times NaN": judge_of(
        "sparse_matmul", sparse([[0, 2]], "float64", "csr"), dense([nan, 4], "float64")
    ),
    "a determinant whose terms cancel": judge_of("det", dense([[0.2] * 3, [1.9] * 3, [1.8] * 3])),
    "a sum over the slow axis": judge_of("sum", TENTHS, axis=0),
    "the same in Fortran order": judge_of("sum", replace(TENTHS, view="transposed"), axis=0),
}


@pytest.mark.parametrize("judge", JUDGES.values(), ids=JUDGES)
def test_no_library_is_blamed(judge, pool):
    calls = [(x, api) for x in pool.ready(pytest.fail) for api in x.apis(judge.op, judge.case)]
    outcomes = [(api, backend.run(api, judge.case)) for backend, api in calls]
    assert any(isinstance(outcome, Returned) for _, outcome in outcomes)
    assert [
        mismatch for api, outcome in outcomes for mismatch in judge.verdict(api, outcome).mismatches
    ] == []


def test_an_index_past_the_end_is_no_case():
    with pytest.raises(InvalidCase, match="out of range"):
        judge_of("take", dense([4, 5, 6], "int64"), Index(np.array(7)))
